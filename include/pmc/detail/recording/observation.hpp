// Keeps scopes and measurements from paying for each other. It works whether or not the program
// has scopes at all.
#pragma once

#include <pmc/detail/os/process_table.hpp>

PMC_DETAIL_BEGIN

/// The ways through a scope's code. Each leaves a fixed remainder outside pause() and resume().
enum class scope_shape : u8 { literal, named, folded_literal, folded_named };
inline constexpr size_t scope_shapes = 4;

/// A measurement that wants the cost of the scopes inside it left out.
struct scope_observer {
    /// Called around the variable work of each enter and leave on this thread.
    void (*pause)(scope_observer& self) noexcept = nullptr;
    void (*resume)(scope_observer& self) noexcept = nullptr;
    /// The measurement slows the thread down: calls around it and inside it are dropped.
    bool distorts = false;
    /// Scopes begun so far. The runtime adds to these.
    u64 scopes[scope_shapes] = {};
};

inline constexpr site own_work_site{1, "", 0};

/// An open call on the process's runtime, if there is one.
class runtime_call {
public:
    PMC_DETAIL_INLINE runtime_call(const entry_points* runtime, const site& place) noexcept
        : runtime_(runtime) {
        const auto enter = runtime == nullptr ? nullptr : enter_of(*runtime);
        if (enter != nullptr) token_ = enter(&place, this, PMC_DETAIL_STACK_MARK());
    }
    PMC_DETAIL_INLINE runtime_call(const entry_points* runtime, const char* name) noexcept
        : runtime_(runtime) {
        if (runtime != nullptr && enter_of(*runtime) != nullptr)
            token_ = runtime->enter_named(name, unknown_size, this, PMC_DETAIL_STACK_MARK());
    }
    runtime_call(const runtime_call&) = delete;
    runtime_call& operator=(const runtime_call&) = delete;
    PMC_DETAIL_INLINE ~runtime_call() {
        if (token_ != 0) leave_scope(*runtime_, token_);
    }

private:
    const entry_points* runtime_;
    u64 token_ = 0;
};

/// While it lives, the thread's work is charged to no scope, and scopes begun are not reported.
class own_work : runtime_call {
public:
    PMC_DETAIL_INLINE own_work() noexcept : runtime_call(find_runtime(), own_work_site) {}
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
        if (runtime_ != nullptr) runtime_->observe(outer_);
    }

private:
    const entry_points* runtime_;
    scope_observer* outer_ = nullptr;
};

PMC_DETAIL_END
