/* `weft new`: a folder with a working plugin, from the files of config/template/. */
#include "hooks/instance.h"
#include "hooks/program.h"
#include "host/cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The binary carries the templates, so that it needs no installed data. */
#define EMBED(symbol, path)                                                                                  \
    extern const char symbol[]; /* NOLINT(bugprone-macro-parentheses) */                                     \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(template_source, "config/template/plugin.c");
EMBED(template_makefile, "config/template/Makefile");
EMBED(template_yaml, "config/template/weft.yaml");
EMBED(template_test, "config/template/test.t");

/* No file here may be writable by everyone, whatever the umask: the host would refuse the plugin. */
static const struct {
    const char *name, *text;
    mode_t mode;
} templates[] = {
    {"@NAME@.c", template_source, 0664},
    {"Makefile", template_makefile, 0664},
    {"weft.yaml", template_yaml, 0664},
    {"test.t", template_test, 0775},
};

static const char *replace(const char *text, const char *blank, const char *value, weft_arena *arena) {
    weft_buf filled = {0};
    for (const char *found; (found = strstr(text, blank)); text = found + strlen(blank))
        weft_buf_printf(&filled, "%.*s%s", (int)(found - text), text, value);
    weft_buf_add_str(&filled, text);
    return (const char *)weft_arena_take(arena, &filled).data;
}

/* A folder that make, the shell or a search path would misread gives way to the usual one. */
static const char *plain_or(const char *folder, const char *usual) {
    return strpbrk(folder, "$#`\"\\:@\n") ? usual : folder;
}

static const char *fill_in(const char *text, const char *name, weft_arena *arena) {
    const char *pkgconfig = program_companion("lib/pkgconfig", "pkgconfig", arena);
    text = replace(text, "@BIN@", plain_or(program_folder(arena), "/usr/local/bin"), arena);
    text = replace(text, "@PKGCONFIG@", plain_or(pkgconfig, "/usr/local/lib/pkgconfig"), arena);
    return replace(text, "@NAME@", name, arena);
}

static weft_status write_new_file(const char *path, mode_t mode, const char *text, weft_error *error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool written = fd >= 0 && dprintf(fd, "%s", text) >= 0;
    if (fd < 0 || close(fd) != 0 || !written)
        return weft_fail(error, WEFT_FAILED, "cannot write %s: %s", path, strerror(errno));
    return WEFT_OK;
}

static weft_status run(cli_call *call, weft_error *error) {
    const char *name = call->arguments[0];
    if (plugin_name_check(name, error) != WEFT_OK)
        return error->status = WEFT_USAGE;
    if (cli_command_named(name))
        return weft_fail(error, WEFT_USAGE, "`weft %s` would hide the plugin's commands: choose another name",
                         name);
    if (mkdir(name, 0775) != 0)
        return weft_fail(error, WEFT_FAILED, "cannot make the folder %s: %s", name, strerror(errno));
    for (size_t i = 0; i < WEFT_COUNT(templates); i++) {
        const char *path =
            weft_arena_printf(&call->arena, "%s/%s", name, fill_in(templates[i].name, name, &call->arena));
        WEFT_TRY(
            write_new_file(path, templates[i].mode, fill_in(templates[i].text, name, &call->arena), error));
        printf("wrote %s\n", path);
    }
    printf("next: cd %s && make test\n", name);
    return WEFT_OK;
}

const cli_command new_command = {
    .name = "new",
    .usage = "NAME",
    .summary = "Write a folder with a working plugin.",
    .details = "The folder NAME holds NAME.c, a Makefile, a weft.yaml and a TAP test.",
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run,
};
