// Seeded x86-64 programs that use every kind of branch, operands relative to rip, the red zone, and
// flags that stay live across branches.
#pragma once

#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

namespace stepping {

/// It lies in the page before the code, and is all that a program reads or writes.
struct program_state {
    std::uint64_t registers[16];
    std::uint64_t flags;
    std::uint64_t memory[8];
    std::uint64_t target; // of an indirect branch
    std::uint64_t turns[4];
};

class random_program {
public:
    static constexpr std::size_t state_distance = 4096;
    std::vector<unsigned char> code;

    explicit random_program(unsigned seed) : random_(seed) {
        for (const unsigned kept : {3U, 5U, 12U, 13U, 14U, 15U}) stack_operation(0x50, kept);
        bytes({0xff, 0x35}), relative(offsetof(program_state, flags)), bytes({0x9d});
        for (unsigned number = 0; number < 16; ++number)
            if (number != rsp) with_memory(0x8b, number, std::size_t{8} * number);
        statements(25, 0);
        for (unsigned number = 0; number < 16; ++number)
            if (number != rsp) with_memory(0x89, number, std::size_t{8} * number);
        bytes({0x9c, 0x8f, 0x05}), relative(offsetof(program_state, flags));
        for (const unsigned kept : {15U, 14U, 13U, 12U, 5U, 3U}) stack_operation(0x58, kept);
        bytes({0xc3});
    }

private:
    static constexpr unsigned rcx = 1;
    static constexpr unsigned rsp = 4;
    static constexpr std::size_t target = offsetof(program_state, target);

    unsigned below(unsigned bound) { return static_cast<unsigned>(random_() % bound); }
    unsigned any_register() { return (rsp + 1 + below(15)) % 16; }
    std::size_t any_memory() { return offsetof(program_state, memory) + std::size_t{8} * below(8); }

    void bytes(std::initializer_list<unsigned> all) {
        for (const unsigned each : all) code.push_back(static_cast<unsigned char>(each));
    }
    void word(std::size_t value) {
        for (int shift = 0; shift < 32; shift += 8) bytes({static_cast<unsigned>(value >> shift)});
    }
    void relative(std::size_t field, std::size_t more = 0) {
        word(field - state_distance - (code.size() + 4 + more));
    }
    /// A distance for land() to fill in.
    std::size_t forward() { return word(0), code.size(); }
    void land(std::size_t from) {
        const auto distance = static_cast<std::uint32_t>(code.size() - from);
        std::memcpy(&code[from - 4], &distance, 4);
    }

    void stack_operation(unsigned opcode, unsigned number) {
        bytes({0x40 | number >> 3, opcode | (number & 7)});
    }
    void with_memory(unsigned opcode, unsigned number, std::size_t field) {
        // REX.B means nothing here, and so must not change a translation's base.
        bytes({0x48 | (number >> 3) << 2 | below(2), opcode, 5 | (number & 7) << 3});
        relative(field);
    }
    void with_registers(std::initializer_list<unsigned> opcode, unsigned reg, unsigned other) {
        bytes({0x48 | (reg >> 3) << 2 | other >> 3}), bytes(opcode);
        bytes({0xc0 | (reg & 7) << 3 | (other & 7)});
    }

    void plain_statement() {
        const unsigned first = any_register();
        const unsigned second = any_register();
        switch (below(12)) {
        case 0:
        case 1: return with_registers({below(8) << 3 | 1}, first, second); // add, adc, cmp...
        case 2: return with_memory(below(8) << 3 | 1 | below(2) << 1, first, any_memory());
        case 3: return with_memory(below(2) == 0 ? 0x89 : 0x8b, first, any_memory());
        case 4: return with_registers({0xff}, below(2), first);                 // inc, dec
        case 5: return with_registers({0x0f, 0x40 | below(16)}, first, second); // cmov
        case 6:
            return bytes({0x48, 0x83, 5 | below(8) << 3}), relative(any_memory(), 1), bytes({7});
        case 7: // through the red zone, across a branch
            bytes({0x48 | (first >> 3) << 2, 0x89, 0x44 | (first & 7) << 3, 0x24, 0x80, 0xeb, 0});
            return bytes({0x48 | (second >> 3) << 2, 0x8b, 0x44 | (second & 7) << 3, 0x24, 0x80});
        case 8: // through a vector register, across a branch
            bytes({0xf3, 0x0f, 0x7e, 0x0d}), relative(any_memory()), bytes({0xeb, 0, 0x66});
            return with_registers({0x0f, 0x7e}, 1, first);
        case 9: // sarx, which names a register in its VEX prefix
            if (!__builtin_cpu_supports("bmi2")) return;
            bytes({0xc4, (first < 8 ? 0xc2U : 0x42U) | below(2) << 5, 0x82 | (~second & 15) << 3});
            return bytes({0xf7, 5 | (first & 7) << 3}), relative(any_memory());
        case 10: // pushf and popf; or getpgid(-1), whose r11 would show the trap flag
            if (below(2) == 0) return bytes({0x9c, 0x9d});
            return bytes(
                {0xb8, 121, 0, 0, 0, 0xbf, 255, 255, 255, 255, 0x0f, 0x05, 0x49, 0x89, 0xc3});
        default: // rep stosb
            with_memory(0x8d, 7, offsetof(program_state, memory));
            return bytes({0xb9}), word(below(20)), bytes({0xf3, 0xaa});
        }
    }

    /// Returns the place to fill in with the target.
    std::size_t indirect_branch(unsigned operation) {
        const unsigned holder = any_register();
        bytes({0x48 | (holder >> 3) << 2, 0x8d, 5 | (holder & 7) << 3});
        const std::size_t place = forward();
        switch (below(3)) {
        case 0: with_registers({0xff}, operation, holder); break;
        case 1:
            with_memory(0x89, holder, target);
            bytes({0xff, 5 | operation << 3}), relative(target);
            break;
        default: // through the stack
            bytes({0x48 | (holder >> 3) << 2, 0x89, 0x44 | (holder & 7) << 3, 0x24, 0xf8});
            bytes({0xff, 0x44 | operation << 3, 0x24, 0xf8});
        }
        return place;
    }

    void call_statement(unsigned depth) {
        const bool pops_argument = below(3) == 0;
        if (pops_argument) stack_operation(0x50, any_register());
        const std::size_t callee = below(2) == 0 ? (bytes({0xe8}), forward()) : indirect_branch(2);
        const std::size_t after = (bytes({0xe9}), forward());
        land(callee);
        statements(below(4), depth + 1);
        pops_argument ? bytes({0xc2, 8, 0}) : bytes({0xc3});
        land(after);
    }

    void loop_statement(unsigned depth) {
        const std::size_t turns = offsetof(program_state, turns) + std::size_t{8} * depth;
        bytes({0xb9}), word(1 + below(4));
        const std::size_t start = code.size();
        with_memory(0x89, rcx, turns);
        statements(below(5), depth + 1);
        with_memory(0x8b, rcx, turns);
        bytes({0xe0 + below(3), 2, 0xeb, 5, 0xe9}); // loopne, loope or loop, to a near jump
        word(start - (code.size() + 4));
    }

    void statements(unsigned count, unsigned depth) {
        for (; count > 0; --count) {
            std::size_t skip = 0;
            switch (depth < 3 ? below(12) : 11) {
            case 0: call_statement(depth); break;
            case 1: loop_statement(depth); break;
            case 2: skip = (bytes({0x0f, 0x80 | below(16)}), forward()); break;
            case 3:
                skip = (bytes({below(4) == 0 ? 0xe3 : 0x70 | below(16), 5, 0xe9}), forward());
                break;
            case 4: skip = indirect_branch(4); break;
            default: plain_statement();
            }
            if (skip == 0) continue;
            statements(below(4), depth + 1);
            land(skip);
        }
    }

    std::mt19937 random_;
};

} // namespace stepping
