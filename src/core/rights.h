/* Who may ask for what, and see what, under a policy. */
#pragma once

#include "core/policy.h"
#include "core/request.h"

/* Sets the request's tenant. Fails with ERROR_DENIED, or ERROR_INVALID if it must name one. */
bool rights_assign_tenant(const Policy *policy, Request *request, GError **error);

/* The labels that a request draws on, borrowed. There are none if it may have any GPU. */
GPtrArray *rights_labels(const Policy *policy, const Request *request, GError **error);

/* The labels that someone may use in any of their tenants, borrowed. */
GPtrArray *rights_all_labels(const Policy *policy, const Person *person);

/* Whether they are shown every GPU and every lease. */
bool rights_see_all(const Policy *policy, const Person *person);

/* The GPUs that they are shown, borrowed. */
GPtrArray *rights_visible_gpus(const Policy *policy, const Person *person,
			       const Inventory *inventory);

/* What `labels` prints. */
json_t *rights_labels_to_json(const Policy *policy, const Person *person,
			      const Inventory *inventory);

/* Whether anything in the policy depends on groups, which can be slow to look up. */
bool rights_need_groups(const Policy *policy);
