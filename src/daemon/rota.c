#include "daemon/rota.h"

typedef struct {
	uid_t uid;
	GQueue pieces; /* never empty */
} Line;

struct Rota {
	Callback work;
	GHashTable *lines; /* a uid to its Line */
	GQueue order;	   /* of those */
	uid_t last_served;
	Watch turn;
};

static void line_free(void *line)
{
	g_queue_clear(&((Line *)line)->pieces);
	g_free(line);
}

/* A user goes to the back only now, and so behind those who came during their turn. */
static Line *next_line(Rota *rota)
{
	if (((Line *)g_queue_peek_head(&rota->order))->uid == rota->last_served)
		g_queue_push_tail(&rota->order, g_queue_pop_head(&rota->order));
	return g_queue_peek_head(&rota->order);
}

static void on_turn(void *data)
{
	Rota *rota = data;
	Line *line = next_line(rota);
	void *piece = g_queue_pop_head(&line->pieces);

	rota->last_served = line->uid;
	if (g_queue_is_empty(&line->pieces)) {
		g_queue_pop_head(&rota->order);
		g_hash_table_remove(rota->lines, GUINT_TO_POINTER(line->uid));
	}
	if (!g_queue_is_empty(&rota->order))
		watch_time(&rota->turn, 0, on_turn, rota);
	rota->work(piece);
}

void rota_add(Rota *rota, uid_t uid, void *piece)
{
	Line *line = g_hash_table_lookup(rota->lines, GUINT_TO_POINTER(uid));

	if (g_queue_is_empty(&rota->order))
		watch_time(&rota->turn, 0, on_turn, rota);
	if (!line) {
		line = g_memdup2(&(Line){ uid }, sizeof(Line));
		g_hash_table_insert(rota->lines, GUINT_TO_POINTER(uid), line);
		g_queue_push_tail(&rota->order, line);
	}
	g_queue_push_tail(&line->pieces, piece);
}

Rota *rota_new(Callback work)
{
	return g_memdup2(&(Rota){ work, g_hash_table_new_full(NULL, NULL, NULL, line_free) },
			 sizeof(Rota));
}

void rota_free(Rota *rota)
{
	watch_clear(&rota->turn);
	g_queue_clear(&rota->order);
	g_hash_table_unref(rota->lines);
	g_free(rota);
}
