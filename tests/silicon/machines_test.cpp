// The counters' tests that need a PMU, run on scripted silicon. It is noisy, rotates its groups and
// has lost a counter to the watchdog. The hybrid one also migrates within every known loop.
#include "silicon.hpp"

// What the included tests include, which must stay outside their namespaces.
#include "counters/child.hpp"
#include "support/rival.hpp"

#include <thread>

namespace machines_test {

class fixture {
public:
    explicit fixture(std::shared_ptr<silicon::guest> made) {
        machine = std::move(made);
        machine->real_time = false;
        support::has_scripted_registers = machine->user_access;
        support::report_instructions = execute;
    }
    fixture(const fixture&) = delete;
    fixture& operator=(const fixture&) = delete;
    ~fixture() {
        support::report_instructions = [](std::uint64_t) {};
        machine.reset();
    }

private:
    static void execute(std::uint64_t instructions) {
        machine->reschedule();
        for (const std::uint32_t next_core_type : {silicon::e_core, silicon::p_core}) {
            machine->work(instructions / 2);
            machine->pass_nanoseconds(instructions * 1000); // so that real time does not matter
            machine->rotate();
            if (machine->second_core_type != 0) machine->migrate_to(next_core_type);
        }
    }

    static inline std::shared_ptr<silicon::guest> machine;
};

#pragma push_macro("TEST_CASE")
#undef TEST_CASE
#define TEST_CASE(name) TEST_CASE_FIXTURE(on_machine, name)

TEST_SUITE("plain silicon") {
    struct on_machine : fixture {
        on_machine() : fixture(std::make_shared<silicon::guest>(5)) {}
    };
#include "counters/hardware_test.cpp"
#include "counters/multiplexing_test.cpp"
}

TEST_SUITE("hybrid silicon") {
    struct on_machine : fixture {
        on_machine() : fixture(std::make_shared<silicon::hybrid>()) {}
    };
#include "counters/hardware_test.cpp"
}

#pragma pop_macro("TEST_CASE")

} // namespace machines_test
