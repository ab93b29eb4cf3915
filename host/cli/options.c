/* Options are --name VALUE, --name=VALUE, -x VALUE or -xVALUE, anywhere before `--`. getopt_long would
 * not do: a plugin's command keeps the options that are unknown here, in their places. */
#include "host/cli/options.h"

#include "config/suggest.h"

static const cli_option server_options[] = {
    {"server", 0, "ADDRESS:PORT", "The host to ask; 127.0.0.1:9042 by default."},
    {"json", 0, NULL, "Print JSON."},
    {"user", 0, "NAME", "Log in as this user; $WEFT_USER by default."},
    {"password-file", 0, "FILE", "Read the password here, not from $WEFT_PASSWORD or the terminal."},
    {"tls", 0, NULL, "Use TLS, and trust the system's authorities."},
    {"ca", 0, "FILE", "Use TLS, and trust the certificates in this PEM file."},
};

static const cli_option help_option = {"help", 'h', NULL, "Show this text."};

/* NULL past the last. */
static const cli_option *option_at(const cli_command *command, size_t index) {
    if (index < command->option_count)
        return &command->options[index];
    index -= command->option_count;
    size_t shared = command->talks_to_server ? WEFT_COUNT(server_options) : 0;
    if (index < shared)
        return &server_options[index];
    return index == shared ? &help_option : NULL;
}

/* Sets `*value` to a value that is part of the word, or NULL. */
static const cli_option *find_option(const cli_command *command, const char *word, const char **value) {
    const cli_option *option;
    for (size_t i = 0; (option = option_at(command, i)); i++) {
        size_t len = strlen(option->name);
        if (word[1] == '-' && strcspn(word + 2, "=") == len && strncmp(word + 2, option->name, len) == 0) {
            *value = word[2 + len] ? word + 3 + len : NULL;
            break;
        }
        if (word[1] == option->letter && (option->value || !word[2])) {
            *value = word[2] ? word + 2 : NULL;
            break;
        }
    }
    return option;
}

static weft_status unknown_option(const cli_command *command, const char *word, cli_call *call,
                                  weft_error *error) {
    suggestion near = suggestion_for(word);
    const cli_option *option;
    for (size_t i = 0; (option = option_at(command, i)); i++)
        suggestion_offer(&near, weft_arena_printf(&call->arena, "--%s", option->name));
    return weft_fail(error, WEFT_USAGE, "%s has no option %s%s", command->name, word, suggestion_hint(&near));
}

weft_status options_parse(const cli_command *command, char **words, bool lenient, cli_call *call,
                          weft_error *error) {
    for (bool ended = false; *words; words++) {
        const char *word = *words, *value = NULL;
        if (!ended && strcmp(word, "--") == 0) {
            ended = true;
            continue;
        }
        bool dashed = !ended && word[0] == '-' && word[1];
        const cli_option *option = dashed ? find_option(command, word, &value) : NULL;
        if (!option && dashed && !lenient)
            return unknown_option(command, word, call, error);
        if (!option) {
            WEFT_ARENA_PUSH(&call->arena, call->arguments, call->argument_count, word);
            continue;
        }
        if (value && !option->value)
            return weft_fail(error, WEFT_USAGE, "--%s takes no value", option->name);
        if (!value)
            value = option->value ? *++words : "";
        if (!value)
            return weft_fail(error, WEFT_USAGE, "%s needs a value: %s %s", word, word, option->value);
        WEFT_ARENA_PUSH(&call->arena, call->options, call->option_count, (cli_given){option->name, value});
    }
    return WEFT_OK;
}

const char *cli_option_value(const cli_call *call, const char *name) {
    for (size_t i = call->option_count; i-- > 0;)
        if (strcmp(call->options[i].name, name) == 0)
            return call->options[i].value;
    return NULL;
}

/* A command can give a shared option words of its own. */
static bool is_overridden(const cli_command *command, size_t index) {
    for (size_t i = 0; i < index && i < command->option_count; i++)
        if (strcmp(command->options[i].name, option_at(command, index)->name) == 0)
            return true;
    return false;
}

void options_print_help(const cli_command *command) {
    const char *usage = command->usage ? command->usage : "";
    printf("Usage: weft %s%s%s\n\n%s\n", command->name, *usage ? " " : "", usage, command->summary);
    if (command->details)
        printf("\n%s%s", command->details, strchr(command->details, 0)[-1] == '\n' ? "" : "\n");
    printf("\nOptions:\n");
    const cli_option *option;
    for (size_t i = 0; (option = option_at(command, i)); i++) {
        if (is_overridden(command, i))
            continue;
        char letter[] = {'-', option->letter, ',', 0}, spelling[64];
        (void)snprintf(spelling, sizeof spelling, "--%s %s", option->name,
                       option->value ? option->value : "");
        printf("  %3s %-22s %s\n", option->letter ? letter : "", spelling, option->help);
    }
}
