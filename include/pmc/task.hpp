// A call that is made of stretches on any threads. <pmc/scope.hpp> includes this. See
// docs/tasks.md.
#pragma once

#include <pmc/detail/abi/task_calls.hpp>

PMC_DETAIL_API_BEGIN

class counts;

#if PMC_DETAIL_HAS_SCOPES()
/// One call, such as a request, that may run on any threads, in turn or at once. Copies are the
/// same task, and the call ends with the last of them, or at finish().
class task {
public:
    class stretch;

    /// While it lives, a stretch and the scopes open in it are on no thread. They go on counting on
    /// the thread that destroys it.
    class suspension {
    public:
        suspension(suspension&& other) noexcept : state_(other.state_) { other.state_ = nullptr; }
        suspension& operator=(suspension&&) = delete;
        PMC_DETAIL_GUARD ~suspension() { detail::resume_stretch(state_); }

    private:
        friend class stretch;
        PMC_DETAIL_GUARD explicit suspension(detail::stretch_handle& handle) noexcept
            : state_(detail::suspend_stretch(handle)) {}
        detail::suspension_state* state_;
    };

    /// While it lives, the thread's work is the task's, and is left out of the scopes around it.
    class stretch {
    public:
        stretch(stretch&& other) noexcept : handle_(other.handle_) { other.handle_ = {}; }
        stretch& operator=(stretch&&) = delete;
        PMC_DETAIL_GUARD ~stretch() { detail::end_stretch(handle_); }

        /// Call it before a coroutine or a fiber gives up its thread.
        [[nodiscard]] PMC_DETAIL_GUARD suspension suspend() noexcept { return suspension{handle_}; }

    private:
        friend class task;
        PMC_DETAIL_GUARD explicit stretch(detail::task_head* state) noexcept {
            detail::begin_stretch(state, handle_);
        }
        detail::stretch_handle handle_{};
    };

    /// The name is copied. The task's latency runs from here.
    PMC_DETAIL_GUARD explicit task(const char* name) noexcept
        : state_(detail::begin_task(name, detail::unknown_size)) {}

    /// For std::string, std::string_view and their like.
    template <class Text, class = decltype(static_cast<Text*>(nullptr)->size())>
    PMC_DETAIL_GUARD explicit task(const Text& name) noexcept
        : state_(detail::begin_task(name.data(), name.size())) {}

    task(const task& other) noexcept : state_(other.state_) { detail::retain_task(state_); }
    /// A task that was moved from counts nothing.
    task(task&& other) noexcept : state_(other.state_) { other.state_ = nullptr; }
    task& operator=(task other) noexcept {
        detail::task_head* const old = state_;
        state_ = other.state_;
        other.state_ = old;
        return *this;
    }
    PMC_DETAIL_GUARD ~task() { detail::release_task(state_); }

    /// Begins a stretch on this thread. It keeps the task alive, as a copy does.
    [[nodiscard]] PMC_DETAIL_GUARD stretch run() const noexcept { return stretch{state_}; }

    /// Ends its latency here, whatever copies live on. The call enters the report as soon as no
    /// stretch is running or suspended.
    PMC_DETAIL_GUARD void finish() const noexcept { detail::finish_task(state_); }

    /// What the stretches that have ended or are suspended have counted. Needs <pmc/pmc.hpp>.
    [[nodiscard]] PMC_DETAIL_API pmc::counts counts() const;

private:
    detail::task_head* state_;
};

namespace disabled {
#else
inline namespace disabled { // so that files built with and without scopes can be linked
#endif

// NOLINTBEGIN(modernize-use-equals-default): or the guards are unused variables
class task {
public:
    struct suspension {
        ~suspension() {}
    };
    struct stretch {
        ~stretch() {}
        [[nodiscard]] suspension suspend() noexcept { return {}; }
    };

    template <class Text>
    explicit task(const Text& /*name*/) noexcept {}
    [[nodiscard]] stretch run() const noexcept { return {}; }
    void finish() const noexcept {}
    [[nodiscard]] PMC_DETAIL_API pmc::counts counts() const;
};
// NOLINTEND(modernize-use-equals-default)

} // namespace disabled
PMC_DETAIL_API_END
