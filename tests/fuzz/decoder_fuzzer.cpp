// A libFuzzer target for the x86-64 decoder, and for the translator's first block. From the top of
// the tree:
//   clang++ -std=c++17 -O1 -g -fsanitize=fuzzer -Iinclude tests/fuzz/decoder_fuzzer.cpp
//       -o /tmp/decoder_fuzzer
//   /tmp/decoder_fuzzer -max_len=1024 -max_total_time=60
#include <pmc/detail/software/translations.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE() && defined(__x86_64__)
namespace {

using namespace pmc::detail;

constexpr std::size_t page = 4096;

void require(bool holds, const char* rule) {
    if (holds) return;
    (void)std::fprintf(stderr, "broken rule: %s\n", rule);
    std::abort();
}

/// A page of code before one that cannot be read, so that reading too far faults.
unsigned char* guarded_page() {
    auto* start = static_cast<unsigned char*>(
        mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    require(start != MAP_FAILED, "there is memory");
    return start;
}

void decode_each_offset(u64 start, u64 end) {
    for (u64 at = start; at < end; ++at) {
        instruction code{};
        if (!decoder::decode(at, end - at, code)) continue;
        require(code.size >= 1 && code.size <= longest_instruction && code.end() <= end,
                "an instruction lies within its bytes");
        require(code.modrm_at + (code.is_rip_relative() ? 4 : 0) < code.size,
                "its operand lies within it");
        instruction again{};
        require(decoder::decode(at, code.size, again) && again.size == code.size,
                "the bytes after it make no difference");
        require(!decoder::decode(at, code.size - 1U, again), "none of its bytes may be missing");
    }
}

void translate(u64 start) {
    static translations code;
    static const bool is_open = code.open({counters::for_each_block, translated_events, {}, 256},
                                          nullptr, nullptr, nullptr);
    require(is_open, "the cache opens");
    const u64 before = code.cache.code_end;
    block_exit exit{};
    exit.target = start;
    exit.branch_end = code.cache.offset_of(code.cache.stub_of(gates::fixed_exits + 1));
    code.replace(exit, {});
    require(code.cache.code_end <= before + code_cache::bytes_of_block, "a block fits its room");
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static unsigned char* const memory = guarded_page();
    if (size == 0 || size > page) return 0;
    mprotect(memory, page, PROT_READ | PROT_WRITE);
    std::memcpy(memory + page - size, data, size);
    mprotect(memory, page, PROT_READ | PROT_EXEC);
    const u64 end = address_of(memory + page);
    decode_each_offset(end - size, end);
    translate(end - size);
    return 0;
}
#else
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t*, std::size_t) { return 0; }
#endif
