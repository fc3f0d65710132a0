#include "stage.h"

#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"

static bool make_kept(Stage *stage, const char *path, GError **error)
{
	g_autoptr(GPtrArray) contents = dir_list(AT_FDCWD, path);

	stage->path = g_canonicalize_filename(path, NULL);
	if (contents->len > 0)
		return fail(error, ERROR_FAILED, "%s is not empty", path);
	return g_mkdir_with_parents(path, 0755) == 0 || fail_errno(error, "cannot make %s", path);
}

static bool make_temporary(Stage *stage, GError **error)
{
	stage->path = g_dir_make_tmp("gpuward-sim-XXXXXX", error);
	if (!stage->path)
		return false;
	stage->temporary = true;
	stage->mounted = unshare(CLONE_NEWNS) == 0 &&
			 mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
			 mount("gpuward-sim", stage->path, "tmpfs", MS_NOSUID, "mode=755") == 0;
	/* Root's daemon serves other users too. */
	return geteuid() != 0 || chmod(stage->path, 0755) == 0 ||
	       fail_errno(error, "cannot open %s to others", stage->path);
}

Stage *stage_new(const char *path, GError **error)
{
	g_autoptr(Stage) stage = g_new0(Stage, 1);

	if (path ? make_kept(stage, path, error) : make_temporary(stage, error))
		return g_steal_pointer(&stage);
	return NULL;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
	remove(path);
	return 0;
}

void stage_free(Stage *stage)
{
	/* A mounted stage has the real /dev bound into it, and is never walked. */
	if (stage->mounted && umount2(stage->path, MNT_DETACH) == 0)
		rmdir(stage->path);
	else if (stage->temporary && !stage->mounted)
		nftw(stage->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	g_free(stage->path);
	g_free(stage);
}

static bool bring_in(const char *dev, const char *name, GError **error)
{
	g_autofree char *source = g_build_filename("/dev", name, NULL);
	g_autofree char *target = g_build_filename(dev, name, NULL);
	g_autofree char *link = g_file_read_link(source, NULL);
	struct stat facts;

	if (link)
		return symlink(link, target) == 0 || fail_errno(error, "cannot make %s", target);
	if (stat(source, &facts) < 0)
		return true;
	/* A bound ptmx would not find the pts directory beside it, so nodes are made anew. */
	if (S_ISCHR(facts.st_mode) || S_ISBLK(facts.st_mode))
		return (mknod(target, facts.st_mode & S_IFMT, facts.st_rdev) == 0 &&
			chown(target, facts.st_uid, facts.st_gid) == 0 &&
			chmod(target, facts.st_mode & 0777) == 0) ||
		       fail_errno(error, "cannot make %s", target);
	return ((S_ISDIR(facts.st_mode) ? mkdir(target, 0755) : mknod(target, S_IFREG, 0)) == 0 &&
		mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0) ||
	       fail_errno(error, "cannot bind %s", source);
}

bool stage_cover_dev(const Stage *stage, GError **error)
{
	g_autofree char *dev = g_build_filename(stage->path, "dev", NULL);
	g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, "/dev");

	if (!stage->mounted)
		return true;
	array_foreach(const char, name, names) {
		const bool gpu = g_str_has_prefix(name, "nvidia") || g_str_equal(name, "dri") ||
				 g_str_equal(name, "kfd");

		if (!gpu && !bring_in(dev, name, error))
			return false;
	}
	return mount(dev, "/dev", NULL, MS_BIND | MS_REC, NULL) == 0 ||
	       fail_errno(error, "cannot mount over /dev");
}
