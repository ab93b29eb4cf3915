/* The process's log. Each line is one write(2), so threads need no lock and lines never mix. */
#include "hooks/logger.h"

#include <jansson.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>
#include <utf8proc.h>

const char *const logger_levels[] = {"debug", "info", "warning", "error", NULL};

static _Atomic weft_level least_level = WEFT_INFO;
static atomic_bool as_json;

void logger_configure(weft_level least, bool json) {
    least_level = least;
    as_json = json;
}

static bool is_control(utf8proc_int32_t point) {
    utf8proc_category_t category = utf8proc_category(point);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL ||
           category == UTF8PROC_CATEGORY_ZP;
}

void logger_escape(weft_bytes text, weft_buf *out) {
    for (size_t at = 0; at < text.len;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t len = utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.len - at), &point);
        if (len > 0 && !is_control(point)) {
            weft_buf_add(out, weft_bytes_of(text.data + at, (size_t)len));
            at += (size_t)len;
        } else if (text.data[at++] == '\n') {
            weft_buf_add_str(out, "\\n");
        } else {
            weft_buf_printf(out, "\\x%02x", text.data[at - 1]);
        }
    }
}

static void add_time(weft_buf *out) {
    struct timespec now;
    struct tm parts;
    char seconds[32];
    (void)clock_gettime(CLOCK_REALTIME, &now);
    (void)strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    weft_buf_printf(out, "%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

static void add_json(weft_buf *line, const char *time, const char *level, const char *plugin,
                     const char *message) {
    json_t *object = weft_allocated(
        json_pack("{ss ss ss* ss}", "time", time, "level", level, "plugin", plugin, "message", message));
    char *text = weft_allocated(json_dumps(object, JSON_COMPACT));
    weft_buf_printf(line, "%s\n", text);
    free(text);
    json_decref(object);
}

void say_for(const char *plugin, weft_level level, const char *format, va_list args) {
    if (level < least_level)
        return;
    const char *level_name = logger_levels[level < WEFT_ERROR ? level : WEFT_ERROR];
    weft_buf raw = {0}, message = {0}, time = {0}, line = {0};
    weft_buf_vprintf(&raw, format, args);
    logger_escape(weft_buf_bytes(&raw), &message);
    add_time(&time);
    if (as_json)
        add_json(&line, weft_buf_str(&time), level_name, plugin, weft_buf_str(&message));
    else
        weft_buf_printf(&line, "%s %-7s %s%s%s\n", weft_buf_str(&time), level_name, plugin ? plugin : "",
                        plugin ? ": " : "", weft_buf_str(&message));
    (void)!write(STDERR_FILENO, line.data, line.len); /* There is nowhere to report a failure. */
    weft_buf_free(&raw);
    weft_buf_free(&message);
    weft_buf_free(&time);
    weft_buf_free(&line);
}

void say(weft_level level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    say_for(NULL, level, format, args);
    va_end(args);
}

void say_last_words(const char *const *pieces) {
    enum { LONGEST = 400 };
    char line[LONGEST + sizeof "\"}\n"];
    char *end = stpcpy(line, as_json ? "{\"level\":\"error\",\"message\":\"" : "error ");
    for (; *pieces; pieces++)
        for (const char *at = *pieces; *at && end < line + LONGEST; at++)
            *end++ = *at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? '?' : *at;
    end = stpcpy(end, as_json ? "\"}\n" : "\n");
    (void)!write(STDERR_FILENO, line, (size_t)(end - line));
}
