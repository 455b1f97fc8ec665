// Why a call could not be counted.
#pragma once

#include <pmc/detail/base/integers.hpp>

PMC_DETAIL_BEGIN

enum class drop_cause : u8 {
    none,
    other_thread,
    thread_ended,
    out_of_order,
    abandoned,
    suspended,
    exit,
    reset,
    descriptors_closed,
    stepped,
    translation_ended,
    clock_reset,
    interrupted,
    never_ran,
    unrecorded_stretch,
    other_counters,
};

struct drop_cause_text {
    const char* key;    // in JSON
    const char* phrase; // completes "dropped because"
};

/// In the order of drop_cause.
inline constexpr drop_cause_text drop_cause_texts[] = {
    {"", ""},
    {"other_thread", "they ended on another thread; a pmc::task can move between threads"},
    {"thread_ended", "their thread ended first"},
    {"out_of_order", "a scope around them ended first, as after longjmp or a switch of fibers"},
    {"abandoned", "longjmp or a switch of fibers left them"},
    {"suspended", "their coroutine was suspended while other code ran; a pmc::task can suspend"},
    {"exit", "the program exited inside them"},
    {"reset", "reset() or configure() ran while they were open"},
    {"descriptors_closed", "the program closed pmc's descriptors while they were open"},
    {"stepped", "measure or check counted in software (single-stepping or translation) inside "
                "them or around them"},
    {"translation_ended", "PMC_READ=step could not follow their thread through a measurement, a "
                          "scope in a signal handler or code that cannot be translated"},
    {"clock_reset", "the clock was reset while they were open, as a suspend can do"},
    {"interrupted", "a signal handler jumped out of pmc while they were open"},
    {"never_ran", "they were tasks that never ran"},
    {"unrecorded_stretch", "they were tasks, and a stretch could not be recorded"},
    {"other_counters", "their task resumed on a thread that counts in another way"},
};

inline constexpr size_t drop_causes = sizeof drop_cause_texts / sizeof(drop_cause_text);
static_assert(drop_causes == static_cast<size_t>(drop_cause::other_counters) + 1);

PMC_DETAIL_END
