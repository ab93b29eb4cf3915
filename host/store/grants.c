#include "host/store/grants.h"

#include "host/model/catalog.h"
#include "host/store/store.h"

static bool has_role(const request *self) {
    return self->client.password;
}

static data_resource resource_of(const weft_table *table) {
    return (data_resource){table->keyspace, table->name};
}

static weft_status ask(const request *self, data_resource on, unsigned wanted, unsigned *held,
                       weft_error *error) {
    return store_engine()->roles->permissions(self->client.user, on, wanted, held, error);
}

weft_status grants_set_access(request *self, weft_error *error) {
    if (!has_role(self))
        return WEFT_OK;
    unsigned held;
    WEFT_TRY(ask(self, (data_resource){0}, 0, &held, error));
    self->client.access = held & IS_SUPERUSER ? ACCESS_ADMIN : ACCESS_WRITE;
    return WEFT_OK;
}

weft_status grants_require(request *self, permission needed, data_resource on, weft_error *error) {
    unsigned held = needed;
    if (has_role(self))
        WEFT_TRY(ask(self, on, needed, &held, error));
    if (held & needed)
        return WEFT_OK;
    return weft_fail(error, WEFT_UNAUTHORIZED, "User %s has no %s permission on %s or any of its parents",
                     self->client.user, permission_name(needed), resource_text(on, &self->arena));
}

/* As with Cassandra's system_views, status is not for every role. The tables that drivers read are. */
weft_status grants_admit_read(request *self, const weft_table *table, weft_error *error) {
    if (!has_role(self) || (table->source && strcmp(table->keyspace, "weft") != 0))
        return WEFT_OK;
    if (table->source)
        return grants_require(self, MAY_SELECT, (data_resource){"system_views", ALL_TABLES}, error);
    if (!table->owner)
        return grants_require(self, MAY_SELECT, resource_of(table), error);
    const weft_table *base = catalog_table_by_id(table->base_id);
    return base ? grants_admit_copy(self, base, error)
                : grants_require(self, IS_SUPERUSER, resource_of(table), error);
}

/* A write to the base of a view reads it, and writes the view. */
weft_status grants_admit_write(request *self, const weft_table *table, weft_error *error) {
    if (!has_role(self))
        return WEFT_OK;
    WEFT_TRY(grants_require(self, MAY_MODIFY, resource_of(table), error));
    native_object *objects = NULL;
    for (size_t i = store_engine()->passing->native_objects(table->keyspace, &objects, &self->arena); i--;) {
        if (objects[i].column || strcmp(objects[i].table, table->name) != 0)
            continue;
        WEFT_TRY(grants_require(self, MAY_SELECT, resource_of(table), error));
        WEFT_TRY(grants_require(self, MAY_MODIFY, (data_resource){table->keyspace, objects[i].name}, error));
    }
    return WEFT_OK;
}

weft_status grants_masks(request *self, const weft_table *table, client_masks *masks, weft_error *error) {
    *masks = (client_masks){0};
    if (!has_role(self) || table->source || table->owner)
        return WEFT_OK;
    unsigned held;
    WEFT_TRY(ask(self, resource_of(table), 0, &held, error));
    masks->may_restrict = held & (MAY_UNMASK | MAY_SELECT_MASKED);
    return held & MAY_UNMASK
               ? WEFT_OK
               : store_engine()->roles->masked_columns(table, &masks->columns, &self->arena, error);
}

weft_status grants_mask_row(client_masks masks, const weft_row **row, weft_arena *arena, weft_error *error) {
    if (!masks.columns || !*row)
        return WEFT_OK;
    const weft_table *table = (*row)->table;
    weft_row *copy = WEFT_ARENA_NEW(arena, weft_row, 1);
    *copy = **row;
    copy->values = WEFT_ARENA_NEW(arena, weft_bytes, table->column_count);
    memcpy(copy->values, (*row)->values, table->column_count * sizeof *copy->values);
    *row = copy;
    return store_engine()->roles->mask(table, copy->values, arena, error);
}

weft_status grants_admit_copy(request *self, const weft_table *table, weft_error *error) {
    client_masks masks;
    WEFT_TRY(grants_admit_read(self, table, error));
    WEFT_TRY(grants_masks(self, table, &masks, error));
    return masks.columns ? grants_require(self, MAY_UNMASK, resource_of(table), error) : WEFT_OK;
}
