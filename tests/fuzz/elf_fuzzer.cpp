// A libFuzzer target for the ELF reader. Give it a directory of small shared objects to start from.
// From the top of the tree:
//   clang++ -std=c++17 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
//       -Iinclude -Itests tests/fuzz/elf_fuzzer.cpp -o /tmp/elf_fuzzer
//   /tmp/elf_fuzzer -max_len=20000 -max_total_time=180 DIRECTORY
#include "symbols/invariants.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    std::size_t functions = 0;
    const char* rule = symbol_invariants::broken_by(data, size, functions);
    if (rule == nullptr) return 0;
    (void)std::fprintf(stderr, "broken rule: %s\n", rule);
    std::abort();
}
