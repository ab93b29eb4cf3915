/* The functions that the plugin adds to CQL. */
#ifndef INDEX_FUNCTIONS_H
#define INDEX_FUNCTIONS_H

#include <weft/plugin.h>

/* casefold, unaccent and words; and lowercase, nfc and to_ascii, which SAI's options stand for. */
void text_functions_add(weft_plugin *plugin);

/* The ASCII that to_ascii puts for a character, or null if it leaves it alone. */
weft_bytes ascii_form(int32_t character);

/* json_text and json_values. */
void json_functions_add(weft_plugin *plugin);

/* How often those two have been given text that is not JSON, on the calling thread. */
uint64_t json_rejections(void);

#endif
