// A name's hash picks a shade of the hue of its kind.
#include "formats/svg/colour.h"

#include "base/map.h"
#include "base/text.h"

// Hues in degrees.
enum {
    USER_HUE = 12,
    SCRIPT_HUE = 70,
    KERNEL_HUE = 160,
    HUE_SPREAD = 36,
    LIGHTNESS = 70,
    LIGHTNESS_SPREAD = 9
};

enum { SATURATION = 80, SCRIPT_SATURATION = 50 }; // greens glare

void svg_add_colour(struct buffer *out, const char *label, bool is_root, bool is_script)
{
    if (is_root || label[0] == '[') {
        buffer_add_string(out, "#dde0e5");
        return;
    }
    uint64_t hash = hash_bytes(label, strlen(label));
    unsigned hue = text_ends_with(label, "_[k]") ? KERNEL_HUE : USER_HUE;
    hue = (is_script ? SCRIPT_HUE : hue) + hash % HUE_SPREAD;
    unsigned lightness = LIGHTNESS + (hash >> 32) % LIGHTNESS_SPREAD;
    buffer_printf(out, "hsl(%u,%d%%,%u%%)", hue, is_script ? SCRIPT_SATURATION : SATURATION,
                  lightness);
}
