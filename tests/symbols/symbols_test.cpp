// Naming the code of this program, and reading damaged files. tests/sampling/programs has other
// links.
#include "invariants.hpp"
#include "support/machine.hpp"

#include <pmc/detail/symbols/perf_map.hpp>
#include <pmc/detail/symbols/symbolizer.hpp>
#include <pmc/sampler.hpp>

#include <doctest/doctest.h>

#include <atomic>
#include <random>
#include <thread>

extern "C" [[gnu::noinline]] int f(int value) { return value * 5; }

namespace symbols_test {

using namespace pmc::detail;

[[gnu::noinline]] static int hidden_away(int value) { return value * 3; }

template <class Pointer>
u64 address_of(Pointer* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

std::vector<char> vdso_bytes() {
    const auto* header = reinterpret_cast<const elf_header*>(getauxval(AT_SYSINFO_EHDR));
    const auto* bytes = reinterpret_cast<const char*>(header);
    return {bytes, bytes + header->e_shoff + header->e_shnum * sizeof(elf_section)};
}

TEST_CASE("a static function is named from its first byte to its last, and no further") {
    symbolizer names;
    const hidden_vector<function_range> found = names.find("_ZN12symbols_testL11hidden_awayEi");
    REQUIRE(found.size() == 1);
    const function_range& range = found[0];
    CHECK(range.start == address_of(&hidden_away));
    CHECK(range.module->is_own_program);
    for (const u64 address : {range.start, range.start + range.size - 1}) {
        CHECK(pmc::function_at(address) == "symbols_test::hidden_away(int)");
        CHECK(names.function_of(address).start == range.start);
    }
    CHECK(pmc::function_at(range.start + range.size) != "symbols_test::hidden_away(int)");
}

TEST_CASE("a C name is not demangled, and an alias that people know wins") {
    CHECK(pmc::function_at(address_of(&f)) == "f");
    symbolizer names;
    const hidden_vector<function_range> found = names.find("__libc_malloc");
    SKIP_UNLESS(!found.empty());
    CHECK(names.name_of(found[0].start) == "malloc");
}

TEST_CASE("an address outside all code is only a number") {
    CHECK(pmc::function_at(0) == "0x0");
    CHECK(pmc::function_at(~u64{0}) == "0xffffffffffffffff");
    const int on_stack = 0;
    CHECK(pmc::function_at(address_of(&on_stack)).substr(0, 2) == "0x");
}

TEST_CASE("the vDSO has names") {
    SKIP_UNLESS(getauxval(AT_SYSINFO_EHDR) != 0);
    symbolizer names;
    hidden_vector<function_range> found = names.find("__vdso_clock_gettime");
    if (found.empty()) found = names.find("__kernel_clock_gettime");
    REQUIRE(found.size() == 1);
    CHECK(found[0].module->path == "[vdso]");
    CHECK(pmc::function_at(found[0].start).find("clock_gettime") != std::string::npos);
}

TEST_CASE("a file of another build gives addresses, not its names") {
    const symbolizer own;
    code_module module = *own.module_of(address_of(&f));
    const std::string expected =
        address_text(module.path, address_of(&f) - module.bias.value_or(0));
    module.build_id = "0123";
    CHECK(symbolizer{{module}}.name_of(address_of(&f)) == expected);
    module.build_id.clear();
    CHECK(symbolizer{{module}}.name_of(address_of(&f)) == "f");
    --module.changed_at;
    CHECK(symbolizer{{module}}.name_of(address_of(&f)) == expected);
}

TEST_CASE("a mapping's path keeps its spaces, and loses the kernel's mark") {
    constexpr std::string_view lines = "6f00-7f00 rw-p 00000000 00:00 0 [stack]\n"
                                       "7f00-8f00 r-xp 00002000 fe:00 77    /a b/c.so (deleted)\n"
                                       "9000-a000 -wxp 00000000 00:00 0 \n";
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    REQUIRE(write(ends[1], lines.data(), lines.size()) == static_cast<long>(lines.size()));
    code_mapping_reader reader{concat({"/proc/self/fd/", ends[0]}).c_str()};
    for (const int end : ends) close(end);
    code_mapping mapping{};
    REQUIRE(reader.next(mapping));
    CHECK((mapping.is_readable && !mapping.can_change));
    const code_module module = module_from(mapping);
    CHECK((module.start == 0x7f00 && module.end == 0x8f00 && module.file_offset == 0x2000));
    CHECK(mapping.inode == 77);
    CHECK(module.path == "/a b/c.so");
    CHECK(module.deleted);
    REQUIRE(reader.next(mapping));
    CHECK((mapping.start == 0x9000 && !mapping.is_readable && mapping.can_change));
    CHECK_FALSE(is_module(mapping));
    CHECK_FALSE(reader.next(mapping));
}

TEST_CASE("perf's map names generated code, and a later line replaces what it overlaps") {
    perf_map names;
    names.add_lines("1000 10 first\n0x1010\t0x10  LazyCompile:*second a.js:1\r\n\nnonsense\n"
                    "2000 10 old\n2010 10 older\n2008 10 new\n3000 0 empty\n4000 10\n");
    CHECK(names.name_at(0xfff) == "");
    CHECK(names.name_at(0x100f) == "first");
    CHECK(names.name_at(0x1010) == "LazyCompile:*second a.js:1");
    CHECK(names.name_at(0x2008) == "new");
    for (const u64 address : {0x1020U, 0x2000U, 0x2018U, 0x3000U, 0x4000U})
        CHECK(names.name_at(address) == "");
}

TEST_CASE("the C library's stubs for its own indirect functions have names") {
    std::string path;
    for (const code_module& module : loaded_modules())
        if (module.path.find("/libc.so.6") != std::string::npos) path = module.path;
    SKIP_UNLESS(PMC_DETAIL_X86() && !path.empty());
    const elf_file file = elf_file::at_path(path);
    const symbol_table table{file, file};
    size_t named = 0;
    for (const plt_stub& stub : read_plt_stubs(file))
        named += stub.resolver != 0 && table.stub_covering(stub.start) != nullptr;
    CHECK(named > 10);
}

TEST_CASE("the checksum is CRC-32, however its input is divided") {
    CHECK(crc32_of("123456789") == 0xcbf43926);
    CHECK(crc32_of("6789", crc32_of("12345")) == 0xcbf43926);
}

TEST_CASE("threads may ask at once, and errno is left alone") {
    std::atomic<int> right{0};
    const auto ask = [&] {
        errno = EDOM;
        for (int turn = 0; turn < 100; ++turn) right += pmc::function_at(address_of(&f)) == "f";
        right += errno == EDOM;
    };
    std::thread other{ask};
    ask();
    other.join();
    CHECK(right == 202);
}

TEST_CASE("property: a file that is cut or damaged anywhere is safe to read") {
    SKIP_UNLESS(getauxval(AT_SYSINFO_EHDR) != 0);
    const std::vector<char> whole = vdso_bytes();
    std::mt19937_64 random{1};
    int with_functions = 0;
    for (int round = 0; round < 2000; ++round) {
        std::vector<char> bytes = whole;
        for (u64 changes = random() % 200; changes > 0; --changes)
            bytes[random() % bytes.size()] = static_cast<char>(random());
        if (round % 10 == 0) bytes.resize(1 + random() % bytes.size());
        size_t functions = 0;
        const char* rule = symbol_invariants::broken_by(bytes.data(), bytes.size(), functions);
        REQUIRE(std::string{rule != nullptr ? rule : ""} == "");
        with_functions += functions > 0;
    }
    CHECK(with_functions > 200);
    CHECK(with_functions < 1900);
}

} // namespace symbols_test
