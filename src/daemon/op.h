/*
 * The protocol's operations. Each decodes, validates, authorises and acts. If it succeeds, it has
 * answered or is holding the connection.
 */
#pragma once

#include "daemon/holding.h"

typedef bool Operation(Broker *broker, Connection *connection, GError **error);

Operation op_status, op_readings, op_place;					  /* op_status.c */
Operation op_adopt;								  /* op_adopt.c */
Operation op_list, op_drain, op_resume;						  /* op_gpus.c */
Operation op_run, op_acquire, op_launch, op_keep, op_join, op_extend, op_release; /* op_leases.c */
Operation op_labels, op_explain, op_limits, op_reload;				  /* op_policy.c */
Operation op_ticket, op_tickets, op_revoke;					  /* op_tickets.c */
Operation op_exchange;				     /* op_exchange.c */
Operation op_redeem, op_bind, op_enter;		     /* op_containers.c */
Operation op_offers, op_reserve, op_name, op_vacate; /* op_nomad.c */
Operation op_prolog, op_epilog, op_task;	     /* op_slurm.c */
Operation op_usage;				     /* op_usage.c */

/* A GPU as `status` prints it. */
json_t *op_show_gpu(const Broker *broker, const Gpu *gpu);

Person *op_identify(const Broker *broker, const Connection *connection);

/* Sets who asks and for whom, with the groups that they have now. */
void op_identify_people(const Broker *broker, const Connection *connection, Request *request);

/* `deed` follows "only root can". */
bool op_check_administrator(const Connection *connection, const char *deed, GError **error);

/* A request with its terms and its people. Whether they may ask for it has not been checked. */
Request *op_read_request(Broker *broker, const Connection *connection, json_t *terms,
			 GError **error);

/* Makes a stored request one of today. */
void op_renew_request(Broker *broker, const Connection *connection, Request *request);

/* These two leave what they set as it is if the value is missing or null. */
bool op_read_duration(const json_t *value, const char *key, gint64 *duration, GError **error);
bool op_read_uid(const json_t *value, const char *key, uid_t *uid, GError **error);

/* Whether the caller could run a process as that user. */
bool op_may_act_as(const Broker *broker, const Connection *connection, uid_t uid);

bool op_set_token(Request *request, const char *token, GError **error);

/* A lease that the caller may act on. */
Holding *op_find_own(const Broker *broker, const Connection *connection, const char *id,
		     GError **error);

/* The same for a ticket. */
Ticket *op_find_ticket(const Broker *broker, const Connection *connection, const char *id,
		       GError **error);

/* Ends leases that have no processes left, at once. */
bool op_end_leases(Broker *broker, const GPtrArray *leases, GError **error);

/* Every message has "version" and "op", which are checked first, and no key that we do not know. */
#define DECODE(connection, error, members, ...)                                                  \
	json_read(connection_message(connection), error, "{s:o, s:o, " members " !}", "version", \
		  &(json_t *){ NULL }, "op", &(json_t *){ NULL }, ##__VA_ARGS__)
