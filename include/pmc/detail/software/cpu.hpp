// The one way to the code that knows the CPU. The folder of each CPU provides:
//
//   starts_thread(), system_call_size, call_resolver()       the kernel's conventions
//   saved_registers, interrupted_registers                   a thread's state, by role
//   cpu_allows_translation(), enter_translation()            the way into translated code
//   tell_translator()                                        markers
//   source_block, binds_lazily()                             reading the program's code
//   block_writer, gates                                      writing translations, and their exits
//   interrupted_thread, the routine of linked_wait.hpp       taking other threads, and letting go
//   stepper, end_single_stepping()                           counting without executable memory
//
// Those files build on bare_code.hpp, code_cache.hpp, code_regions.hpp, exit_table.hpp,
// landmarks.hpp and linked_wait.hpp, which therefore do not include this one.
#pragma once

#include <pmc/detail/software/bare_code.hpp>

#if defined(__x86_64__)
#include <pmc/detail/software/x86_64/block_writer.hpp>
#include <pmc/detail/software/x86_64/interrupted_thread.hpp>
#include <pmc/detail/software/x86_64/stepper.hpp>
#elif defined(__aarch64__)
#include <pmc/detail/software/arm64/block_writer.hpp>
#include <pmc/detail/software/arm64/interrupted_thread.hpp>
#include <pmc/detail/software/arm64/stepper.hpp>
#endif
