#ifndef TENON_BASE_PLATFORM_DRAFT_NAME_H
#define TENON_BASE_PLATFORM_DRAFT_NAME_H

#include "base/platform/platform.h"
#include "base/text.h"

/* Sets `temporary` to ".NAME.tenon-NUMBER", beside the target. A long name is cut to fit. */
static inline void tn_spell_temporary(tn_draft *draft, unsigned number) {
    const size_t longest_name = 255, folder = tn_folder_length(draft->target);
    size_t length = strlen(draft->target + folder);
    length = length < longest_name - 16 ? length : longest_name - 16;
    char *end = (char *)memcpy(draft->temporary, draft->target, folder) + folder;
    while (length && (draft->target[folder + length] & 0xc0) == 0x80) /* within a character */
        length--;
    *end++ = '.';
    end = (char *)memcpy(end, draft->target + folder, length) + length;
    tn_format(end, 16, ".tenon-%u", number);
}

#endif
