#include "host/wire/events.h"

#include "hooks/thread.h"

enum { REMEMBERED = 64, PAIR_MS = 2000 };

const char *const event_names[] = {[EVENT_SCHEMA] = "SCHEMA_CHANGE", [EVENT_TOPOLOGY] = "TOPOLOGY_CHANGE"};

static struct {
    uint64_t hash;
    int64_t until;
    event_source source;
} unpaired[REMEMBERED];
static size_t next;

void events_add(weft_buf *out, weft_bytes frames, event_source source) {
    uint64_t hash = weft_bytes_hash(frames, 0);
    int64_t now = deadline_after(0);
    for (size_t i = 0; i < REMEMBERED; i++) {
        if (unpaired[i].hash == hash && unpaired[i].source != source && now < unpaired[i].until) {
            unpaired[i].until = 0;
            return;
        }
    }
    size_t at = next++ % REMEMBERED;
    unpaired[at].hash = hash;
    unpaired[at].until = now + PAIR_MS;
    unpaired[at].source = source;
    weft_buf_add(out, frames);
}
