/* What a search index should hold, if nothing but its trigger has touched it. An index can be emptied or
 * put back without a trace, so this is kept on Weft's side, in the plugin's state. */
#ifndef HTTP_TALLY_H
#define HTTP_TALLY_H

#include <weft/plugin.h>
#include <weft/sink.h>

/* Stored under "index/STREAM", as a version byte and then these, in 8 bytes each. */
typedef struct tally {
    int64_t position, time;           /* Of the last delivery. */
    int64_t identity;                 /* Of the index. A new or restored one has another. */
    int64_t least, most;              /* Its documents. They differ while a request has had no answer. */
    int64_t sent;                     /* The highest version in any request. */
    int64_t answered;                 /* `sent`, when the count was last sure; 0 if that was none. */
    int64_t witness, witness_id;      /* The version of a document that is there, or 0; its id's hash. */
    int64_t copy_after, copy_version; /* Of the latest copy's beginning. */
    int64_t surprises;                /* Censuses that did not agree, since the index was last made right. */
} tally;

/* What an index does hold of the trigger's. */
typedef struct census {
    int64_t identity;
    int64_t count;
    int64_t oldest, newest; /* Versions. */
} census;

/* Zeros, for a stream that has none. */
weft_status tally_load(weft_plugin *plugin, uint64_t stream, tally *self, weft_error *error);
weft_status tally_save(weft_plugin *plugin, uint64_t stream, const tally *self, bool durable,
                       weft_error *error);

/* Call it before a request that may add and remove so many documents. */
void tally_doubt(tally *self, int64_t added, int64_t removed, int64_t version);

/* Goes on from what was found, and counts it if it is a surprise. */
void tally_reconcile(tally *self, const census *found);

#endif
