Name:           gpuward
Version:        0.1.0
Release:        1%{?dist}
Summary:        GPU broker for shared servers
License:        Apache-2.0
# docs/install.md tells how to make this.
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  meson >= 0.61
BuildRequires:  protobuf-c-compiler
BuildRequires:  protobuf-compiler
BuildRequires:  python3
BuildRequires:  systemd-rpm-macros
BuildRequires:  pkgconfig(glib-2.0) >= 2.68
BuildRequires:  pkgconfig(jansson) >= 2.13
BuildRequires:  pkgconfig(libacl)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libevent_extra) >= 2.1
BuildRequires:  pkgconfig(libnghttp2)
BuildRequires:  pkgconfig(libprotobuf-c) >= 1.3.3
BuildRequires:  (pkgconfig(msgpack-c) or pkgconfig(msgpack))
BuildRequires:  pkgconfig(ncursesw)
BuildRequires:  pkgconfig(sqlite3) >= 3.34
BuildRequires:  pkgconfig(yaml-0.1) >= 0.2.2
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Recommends:     hwdata

# The simulator's stand-in must never satisfy another package's need for libnvidia-ml.so.1.
%global __provides_exclude_from ^%{_prefix}/lib/gpuward/

%description
Ask gpuward for GPUs, whole or shared, and your command runs when they are
free, with the kernel keeping it to the ones that it was given. Shells, Podman,
Docker, Nomad, Slurm and JupyterHub all draw on one ledger.

It serves NVIDIA, AMD and Intel cards, and needs no configuration. A policy can
add quotas, sharing, and a fence that denies GPUs to whoever has no lease.

%prep
%autosetup

%build
%meson -Dwerror=false -Dsystemd-unit-dir=%{_unitdir} -Dsysusers-dir=%{_sysusersdir}
%meson_build

%install
%meson_install
install -d %{buildroot}%{_sysconfdir}/gpuward %{buildroot}%{_presetdir}
echo 'enable gpuward.service' >%{buildroot}%{_presetdir}/80-gpuward.preset

%check
%meson_test

%post
systemd-sysusers gpuward.conf || :
%systemd_post gpuward.service gpuward-exporter.service
# With the unit there, no client starts a daemon.
if [ "$1" = 1 ] && [ -d /run/systemd/system ] && systemctl --quiet is-enabled gpuward.service; then
    systemctl daemon-reload && systemctl start gpuward.service || :
fi

%preun
%systemd_preun gpuward.service gpuward-exporter.service
# The fence outlives the daemon, and soon there will be no program to take it down.
if [ "$1" = 0 ]; then
    gpuward fence down || echo "gpuward: if the fence was up, it stays up until a reboot" >&2
    rm -f /run/gpuward/gpuward.sock.managed
fi

%postun
%systemd_postun_with_restart gpuward.service gpuward-exporter.service

%files
%license LICENSE
%doc README.md docs examples
%dir %{_sysconfdir}/gpuward
%{_bindir}/gpuward*
%{_bindir}/nomad-device-gpuward
%{_prefix}/lib/gpuward/
%{_datadir}/gpuward/
%{_datadir}/bash-completion/completions/*gpuward*
%{_datadir}/fish/vendor_completions.d/*gpuward*.fish
%{_datadir}/zsh/*/_gpuward
%{_mandir}/man*/*gpuward*
%{_presetdir}/80-gpuward.preset
%{_sysusersdir}/gpuward.conf
%{_unitdir}/gpuward*.service
