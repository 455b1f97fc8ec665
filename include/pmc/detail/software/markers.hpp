// How pmc's code speaks to a translator that may be running it. A marker is an instruction that
// does nothing on the CPU, so it works between modules and costs nothing when no one listens.
#pragma once

#include <pmc/detail/software/instruction_effects.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

enum class marker : u8 {
    probe, // changes nothing
    pause, // the thread goes on untranslated, until it enters the translator again
    nest,  // another measurement begins, which ends this one
};

/// True if the thread was running translated.
template <marker Which>
PMC_DETAIL_INLINE bool tell_translator() noexcept {
    u64 heard = 0;
    __asm__ volatile(".byte 0x0f, 0x1f, 0x80\n"
                     ".long %c1"
                     : "+a"(heard)
                     : "i"(marker_signature | static_cast<u32>(Which) << 24)
                     : "memory");
    return heard != 0;
}

PMC_DETAIL_BARE marker marker_of(const instruction& code) noexcept {
    return static_cast<marker>(code.byte(6));
}

PMC_DETAIL_END
#endif
