/* Finding, vetting, loading and unloading modules. */
#include "hooks/module.h"

#include "config/file.h"
#include "config/suggest.h"
#include "hooks/copies.h"
#include "hooks/program.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILE_BYTES = 512 * 1024 * 1024 };

/* At exit, LeakSanitizer can name only code that is still mapped and on disk. */
#ifdef __SANITIZE_ADDRESS__
enum { KEEP_CODE = true };
#else
enum { KEEP_CODE = false };
#endif

/* A missing symbol fails now, not in mid-write, and version 2 never calls version 1's helpers. */
enum { LOAD_MODE = RTLD_NOW | RTLD_LOCAL | (KEEP_CODE ? RTLD_NODELETE : 0) };

static const char built_in[] = "built in";
static LIST_HEAD(, module) modules;

static const char *folder_of(const char *path, weft_arena *arena) {
    return weft_arena_printf(arena, "%.*s", (int)(strrchr(path, '/') - path), path);
}

static const char *shipped_folder(weft_arena *arena) {
    return program_companion("lib/weft/plugins", "plugins", arena);
}

static weft_status refuse_if_open_to_all(const char *path, weft_arena *arena, weft_error *error) {
    char *real = realpath(path, NULL);
    const char *places[] = {path, folder_of(path, arena), folder_of(real ? real : path, arena)};
    free(real);
    struct stat facts;
    for (size_t i = 0; i < WEFT_COUNT(places); i++)
        if (stat(places[i], &facts) == 0 && facts.st_mode & S_IWOTH)
            return weft_fail(error, WEFT_CONFIG,
                             "everyone can write to %s, and so run code in the host: chmod o-w it",
                             places[i]);
    return WEFT_OK;
}

/* A linker writes the section headers last. A file that lacks them can pass a trial load, and then
 * run with zeros for its data. */
static weft_status refuse_if_cut_short(weft_bytes file, weft_error *error) {
    ElfW(Ehdr) header;
    ElfW(Shdr) last = {0};
    if (file.len >= SELFMAG && memcmp(file.data, ELFMAG, SELFMAG) != 0)
        return weft_fail(error, WEFT_CONFIG, "it is not a shared library: build it with -shared -fPIC");
    if (file.len >= sizeof header) {
        memcpy(&header, file.data, sizeof header);
        if (!header.e_shnum || header.e_shentsize != sizeof last)
            return WEFT_OK; /* Stripped of them, or for another machine: the trial will tell. */
        size_t table = header.e_shnum * sizeof last;
        if (header.e_shoff <= file.len && table <= file.len - header.e_shoff)
            memcpy(&last, file.data + header.e_shoff + table - sizeof last, sizeof last);
    }
    if (last.sh_type == SHT_NULL)
        return weft_fail(error, WEFT_CONFIG, "it is cut short: was it still being copied?");
    return WEFT_OK;
}

static weft_status check_abi(const weft_descriptor *descriptor, weft_error *error) {
    if (descriptor->magic != WEFT_MAGIC)
        return weft_fail(error, WEFT_CONFIG, "its descriptor was not made by WEFT_PLUGIN");
    if (descriptor->abi_major != WEFT_ABI_MAJOR || descriptor->abi_minor > WEFT_ABI_MINOR)
        return weft_fail(
            error, WEFT_CONFIG,
            "it was built for ABI %d.%d and this host has ABI %d.%d: build it with this host's headers",
            descriptor->abi_major, descriptor->abi_minor, WEFT_ABI_MAJOR, WEFT_ABI_MINOR);
    if (descriptor->size < offsetof(weft_descriptor, check) || !descriptor->api || !descriptor->configure)
        return weft_fail(error, WEFT_CONFIG, "its descriptor has no configure function");
    return WEFT_OK;
}

static weft_status load(module *self, const char *path, weft_error *error) {
    self->handle = dlopen(path, LOAD_MODE);
    if (!self->handle) {
        const char *why = dlerror();
        why += strncmp(why, path, strlen(path)) == 0 ? strlen(path) + strlen(": ") : 0;
        return weft_fail(error, WEFT_CONFIG, "%s%s", why,
                         strstr(why, "failed to map") ? " (is TMPDIR mounted noexec?)" : "");
    }
    self->descriptor = dlsym(self->handle, "weft_plugin_descriptor");
    return self->descriptor ? check_abi(self->descriptor, error) : WEFT_OK;
}

weft_status module_try(const char *path, weft_error *error) {
    module tried = {0};
    WEFT_TRY(load(&tried, path, error));
    (void)dlclose(tried.handle); /* Its destructors are on trial too. */
    return WEFT_OK;
}

static int list_library(struct dl_phdr_info *library, size_t size, void *names) {
    if (*library->dlpi_name && !copy_is_ours(library->dlpi_name))
        weft_buf_add(names, weft_bytes_of(library->dlpi_name, strlen(library->dlpi_name) + 1));
    return 0;
}

/* The libraries that a plugin brought in outlive it: few of them survive being unloaded. */
static void pin_libraries(void) {
    weft_buf names = {0};
    dl_iterate_phdr(list_library, &names);
    for (size_t at = 0; at < names.len; at += strlen((char *)names.data + at) + 1) {
        void *library = dlopen((char *)names.data + at, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        if (library)
            (void)dlclose(library);
    }
    weft_buf_free(&names);
}

static module *module_new(const char *path, uint64_t hash) {
    module *self = WEFT_NEW(module, 1);
    self->holders = 1;
    self->path = weft_arena_str(&self->arena, path);
    self->hash = hash;
    LIST_INSERT_HEAD(&modules, self, link);
    return self;
}

const module *module_of_copy(const char *copy) {
    for (const module *each = LIST_FIRST(&modules); each; each = LIST_NEXT(each, link))
        if (each->copy && strcmp(each->copy, copy) == 0)
            return each;
    return NULL;
}

/* With no `hash`, any version will do. */
static module *already_loaded(const char *path, const uint64_t *hash) {
    for (module *each = LIST_FIRST(&modules); each; each = LIST_NEXT(each, link))
        if (strcmp(each->path, path) == 0 && (!hash || each->hash == *hash))
            return module_retain(each);
    return NULL;
}

module *module_retain(module *self) {
    self->holders++;
    return self;
}

static void module_free(module *self) {
    LIST_REMOVE(self, link);
    if (self->copy && !(KEEP_CODE && self->handle))
        (void)unlink(self->copy);
    weft_arena_free(&self->arena);
    free(self);
}

void module_release(module *self) {
    if (!self || --self->holders)
        return;
    if (self->handle)
        (void)dlclose(self->handle);
    module_free(self);
}

void modules_close(void) {
    for (module *each = LIST_FIRST(&modules), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        module_free(each);
    }
    if (!KEEP_CODE)
        copies_close();
}

static weft_status load_copy(module *self, weft_bytes contents, int64_t timeout, weft_error *error) {
    WEFT_TRY(refuse_if_cut_short(contents, error));
    WEFT_TRY(copy_write(self->path, contents, &self->copy, &self->arena, error));
    WEFT_TRY(copy_try(self->copy, timeout, error));
    WEFT_TRY(load(self, self->copy, error));
    pin_libraries();
    if (self->descriptor && self->descriptor->flags & WEFT_PLUGIN_RESIDENT)
        module_retain(self);
    return WEFT_OK;
}

static weft_status open_contents(const char *path, weft_bytes contents, int64_t timeout, module **opened,
                                 weft_error *error) {
    uint64_t hash = weft_bytes_hash(contents, 0);
    *opened = already_loaded(path, &hash);
    if (*opened)
        return WEFT_OK;
    module *self = module_new(path, hash);
    if (load_copy(self, contents, timeout, error) != WEFT_OK) {
        module_release(self);
        return weft_fail(error, WEFT_CONFIG, "cannot load %s: %s", path, error->message);
    }
    *opened = self;
    return WEFT_OK;
}

static weft_status open_file(const char *path, int64_t timeout, module **opened, weft_arena *arena,
                             weft_error *error) {
    WEFT_TRY(refuse_if_open_to_all(path, arena, error));
    weft_buf contents = {0};
    weft_status status = file_read(path, MOST_FILE_BYTES, &contents, error);
    if (status == WEFT_OK)
        status = open_contents(path, weft_buf_bytes(&contents), timeout, opened, error);
    weft_buf_free(&contents);
    return status;
}

static module *open_builtin(const char *name) {
    for (const builtin_plugin *each = builtin_plugins; each && each->name; each++) {
        if (strcmp(each->name, name) != 0)
            continue;
        uint64_t hash = (uint64_t)(each - builtin_plugins);
        module *self = already_loaded(built_in, &hash);
        self = self ? self : module_new(built_in, hash);
        self->descriptor = each->descriptor;
        return self;
    }
    return NULL;
}

static void offer(module_offer **offers, size_t *count, module_offer added, weft_arena *arena) {
    for (size_t i = 0; i < *count; i++)
        if (strcmp((*offers)[i].name, added.name) == 0)
            return;
    WEFT_ARENA_PUSH(arena, *offers, *count, added);
}

static void offer_folder(module_offer **offers, size_t *count, const char *folder, weft_arena *arena) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *file = entry->d_name;
        if (fnmatch("*.so", file, FNM_PERIOD) == 0)
            offer(offers, count,
                  (module_offer){weft_arena_printf(arena, "%.*s", (int)(strlen(file) - strlen(".so")), file),
                                 weft_arena_printf(arena, "%s/%s", folder, file)},
                  arena);
    }
    (void)closedir(listing);
}

size_t module_offers(const char *plugin_dir, module_offer **offers, weft_arena *arena) {
    size_t count = 0;
    *offers = NULL;
    offer_folder(offers, &count, plugin_dir, arena);
    for (const builtin_plugin *each = builtin_plugins; each && each->name; each++)
        offer(offers, &count, (module_offer){each->name, built_in}, arena);
    offer_folder(offers, &count, shipped_folder(arena), arena);
    return count;
}

static weft_status open_plugin(const module_search *search, const char *name, module **opened,
                               weft_arena *arena, weft_error *error) {
    module_offer *offers;
    size_t count = module_offers(search->plugin_dir, &offers, arena);
    suggestion near = suggestion_for(name);
    for (size_t i = 0; i < count; i++) {
        suggestion_offer(&near, offers[i].name);
        if (strcmp(offers[i].name, name) != 0)
            continue;
        if (offers[i].path != built_in)
            return open_file(offers[i].path, search->timeout, opened, arena, error);
        *opened = open_builtin(name);
        return WEFT_OK;
    }
    return weft_fail(error, WEFT_CONFIG, "no plugin \"%s\"%s: %s.so is in neither %s nor %s", name,
                     suggestion_hint(&near), name, search->plugin_dir, shipped_folder(arena));
}

weft_status module_open_plugin(const module_search *search, const char *name, module **opened,
                               weft_error *error) {
    weft_arena arena = {0};
    module *found = NULL;
    weft_status status = open_plugin(search, name, &found, &arena, error);
    weft_arena_free(&arena);
    if (found && !found->descriptor) {
        status = weft_fail(error, WEFT_CONFIG, "%s is not a plugin: its source needs WEFT_PLUGIN(...)",
                           found->path);
        module_release(found);
        found = NULL;
    }
    *opened = found;
    return status;
}

/* The loader keeps one version of a system library for good, so its hash is taken once. */
static weft_status open_system_library(const char *name, module **opened, weft_error *error) {
    *opened = already_loaded(name, NULL);
    if (*opened)
        return WEFT_OK;
    void *handle = dlopen(name, LOAD_MODE | RTLD_NODELETE);
    struct link_map *map;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
        return weft_fail(
            error, WEFT_CONFIG,
            "the library is not in the plugin folder or beside this file, and the system says: %s",
            dlerror());
    weft_buf contents = {0};
    weft_status status = file_read(map->l_name, MOST_FILE_BYTES, &contents, error);
    if (status == WEFT_OK) {
        *opened = module_retain(module_new(name, weft_bytes_hash(weft_buf_bytes(&contents), 0)));
        (*opened)->handle = handle;
    }
    weft_buf_free(&contents);
    return status;
}

weft_status module_open_library(const module_search *search, const char *name, module **opened,
                                weft_error *error) {
    weft_arena arena = {0};
    const char *path = *name == '/' ? name : weft_arena_printf(&arena, "%s/%s", search->plugin_dir, name);
    if (*name != '/' && access(path, F_OK) != 0)
        path = weft_arena_printf(&arena, "%s/%s", search->config_folder, name);
    weft_status status = !*name || strchr(name, '/') || access(path, F_OK) == 0
                             ? open_file(path, search->timeout, opened, &arena, error)
                             : open_system_library(name, opened, error);
    weft_arena_free(&arena);
    return status;
}
