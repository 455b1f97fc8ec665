// What connects the count of a test under PMC_GATE with the code that runs inside that test.
#pragma once

#include <pmc/detail/scopes/thread/observation.hpp>

#include <utility>
#include <vector>

PMC_DETAIL_BEGIN

struct gate_link {
    const std::vector<u64>* ignored = nullptr; // the starts of the framework's reporting functions
    scope_observer* counter = nullptr;         // set by the call_counter that counts the test

    // Of the loops of pmc::counted.
    u64 iterations = 0;
    bool has_paused_timer_alone = false;

    void pause() noexcept {
        if (counter == nullptr || pauses_++ != 0) return;
        counter->pause(*counter);
        before_pause_ = *counter;
    }

    /// The scopes that ran meanwhile added nothing to the count, so their cost must not come off
    /// it.
    void resume() noexcept {
        if (counter == nullptr || --pauses_ != 0) return;
        *counter = before_pause_;
        counter->resume(*counter);
    }

private:
    unsigned pauses_ = 0;
    scope_observer before_pause_;
};

inline constexpr const char* timer_paused_alone =
    "state.PauseTiming() stops the timer but not the counting, so the counts would include the "
    "paused work; call pause() and resume() on pmc::counted instead";

/// Null unless this thread is running a gated test.
inline thread_local gate_link* running_gate = nullptr;

/// Sets running_gate while it lives.
class gate_change {
public:
    explicit gate_change(gate_link* link) noexcept : former(std::exchange(running_gate, link)) {}
    gate_change(const gate_change&) = delete;
    gate_change& operator=(const gate_change&) = delete;
    ~gate_change() { running_gate = former; }

    gate_link* const former;
};

/// While it lives, the gate counts nothing on this thread.
class gate_pause {
public:
    explicit gate_pause(gate_link* link) noexcept : link_(link) {
        if (link_ != nullptr) link_->pause();
    }
    gate_pause(const gate_pause&) = delete;
    gate_pause& operator=(const gate_pause&) = delete;
    ~gate_pause() {
        if (link_ != nullptr) link_->resume();
    }

private:
    gate_link* link_;
};

/// A check inside a gated test counts for itself, and is no part of the test's count.
struct outside_gate {
    gate_change change{nullptr};
    gate_pause pause{change.former};
};

PMC_DETAIL_END
