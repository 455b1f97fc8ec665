// Keeps scopes and measurements from paying for each other. It works whether or not the program
// has scopes at all.
#pragma once

#include <pmc/detail/abi/guard.hpp>
#include <pmc/detail/os/process_table.hpp>

PMC_DETAIL_BEGIN

/// A scope has a literal name or a run-time one. Each leaves a fixed cost outside pause() and
/// resume().
inline constexpr size_t scope_shapes = 2;

/// A measurement that wants the cost of the scopes inside it left out.
struct scope_observer {
    /// Called around the variable work of each entry on this thread.
    void (*pause)(scope_observer& self) noexcept = nullptr;
    void (*resume)(scope_observer& self) noexcept = nullptr;
    /// The measurement slows the thread down: calls around it and inside it are dropped.
    bool distorts = false;
    /// Scopes begun so far, of each shape. The runtime adds to these.
    u64 scopes[scope_shapes] = {};
};

/// While it lives, the thread's work is charged to no scope, and scopes begun are not reported.
class own_work {
public:
    PMC_DETAIL_INLINE own_work() noexcept : runtime_(find_runtime()) {
        if (runtime_ != nullptr && load(runtime_->enter) != nullptr)
            runtime_->enter_own_work(&thread_);
    }
    own_work(const own_work&) = delete;
    own_work& operator=(const own_work&) = delete;
    PMC_DETAIL_INLINE ~own_work() {
        if (thread_ != nullptr) leave_scope(*runtime_, thread_);
    }

private:
    const entry_points* runtime_;
    void* thread_ = nullptr;
};

/// While it lives, the observer hears of this thread's scopes. Observations may nest; only the
/// innermost hears.
class observation {
public:
    explicit observation(scope_observer& observer) noexcept : runtime_(find_runtime()) {
        if (runtime_ != nullptr) outer_ = runtime_->observe(&observer);
    }
    observation(const observation&) = delete;
    observation& operator=(const observation&) = delete;
    ~observation() {
        if (runtime_ != nullptr && runtime_->observe != nullptr) runtime_->observe(outer_);
    }

private:
    const entry_points* runtime_;
    scope_observer* outer_ = nullptr;
};

PMC_DETAIL_END
