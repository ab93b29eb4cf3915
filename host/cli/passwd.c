/* `weft passwd`: makes the hash that stands for a password in the YAML. */
#include "host/cli/input.h"
#include "host/wire/password.h"

#include <unistd.h>

static weft_status run_passwd(cli_call *call, weft_error *error) {
    bool typed = isatty(STDIN_FILENO);
    const char *password, *again;
    WEFT_TRY(input_password(typed ? NULL : "-", "Password: ", &password, &call->arena, error));
    if (!*password || strlen(password) > PASSWORD_LONGEST)
        return weft_fail(error, WEFT_INVALID, "a password has 1 to %d bytes, not %zu", PASSWORD_LONGEST,
                         strlen(password));
    if (typed) {
        WEFT_TRY(input_password(NULL, "Again: ", &again, &call->arena, error));
        if (strcmp(password, again) != 0)
            return weft_fail(error, WEFT_INVALID, "the two passwords differ");
    }
    weft_buf hash = {0};
    WEFT_TRY(password_hash(weft_bytes_str(password), &hash, error));
    printf("%s\n", weft_buf_str(&hash));
    weft_buf_free(&hash);
    return WEFT_OK;
}

const cli_command passwd_command = {
    .name = "passwd",
    .usage = "",
    .summary = "Make the hash of a password, for `users` in the YAML.",
    .details = "It asks for the password on a terminal, and otherwise reads the first line of its input.\n\n"
               "  users:\n"
               "    ada: {password: HASH, access: admin}    # or write, or read",
    .run = run_passwd,
};
