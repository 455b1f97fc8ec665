// What holds for the symbol table of any bytes. The tests and the fuzzer share it.
#pragma once

#include <pmc/detail/symbols/symbol_table.hpp>

namespace symbol_invariants {

/// The rule that is broken, or null. `functions` gets the number found.
inline const char* broken_by(const void* bytes, std::size_t size, std::size_t& functions) {
    using namespace pmc::detail;
    const elf_file file = elf_file::in_memory(bytes, size);
    const symbol_table table{file, file};
    functions = table.functions().size();
    if (file.build_id().size() > 2 * size || file.debug_link().name.size() > size)
        return "no text is longer than the file";
    u64 previous = 0;
    for (const function_symbol& function : table.functions()) {
        if (function.start < previous) return "functions are in order";
        previous = function.start;
        if (table.name_of(function).empty()) return "each function has a name";
        if (table.distinction_of(function).size() > size + 30)
            return "no text is longer than the file";
        for (const u64 address : {function.start, function.start + function.size}) {
            const function_symbol* found = table.covering(address);
            if (found != nullptr && address - found->start >= found->size)
                return "a function covers only its own addresses";
            if (table.unwind_start(address).value_or(0) > address)
                return "a function starts before its addresses";
        }
    }
    return nullptr;
}

} // namespace symbol_invariants
