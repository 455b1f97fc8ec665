// Tasks in C++20 coroutines, and tasks that outlive main.
#include <pmc/scope.hpp>

#if defined(__cpp_impl_coroutine)
#include "../support/loads.hpp"

#include <coroutine>
#include <thread>

namespace {

struct coroutine {
    struct promise_type {
        coroutine get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
};

support::fresh_pages pages{1000};

coroutine request(std::size_t faults) {
    auto running = pmc::task{"request"}.run();
    PMC_SCOPE("open");
    pages.touch(faults);
    {
        const auto away = running.suspend();
        co_await std::suspend_always{};
    }
    pages.touch(2 * faults);
}

coroutine without_suspend() {
    const auto running = pmc::task{"forgetful"}.run();
    PMC_SCOPE("open");
    co_await std::suspend_always{};
}

/// A child that starts when it is awaited, and then goes on with its parent.
struct awaited {
    struct promise_type {
        struct last_await : std::suspend_always {
            static std::coroutine_handle<>
            await_suspend(std::coroutine_handle<promise_type> child) noexcept {
                return child.promise().parent;
            }
        };
        awaited get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend() { return {}; }
        last_await final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
        std::coroutine_handle<> parent;
    };
    bool await_ready() { return false; }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> parent) {
        handle.promise().parent = parent;
        return handle;
    }
    void await_resume() { handle.destroy(); }
    std::coroutine_handle<promise_type> handle;
};

void plain_function() {
    PMC_SCOPE("plain");
    pages.touch(1);
}

awaited child() {
    PMC_SCOPE("child");
    plain_function();
    co_return;
}

awaited child_without_scope() {
    plain_function();
    co_return;
}

coroutine parent() {
    const auto running = pmc::task{"parent"}.run();
    PMC_SCOPE("answer");
    co_await child();
    co_await child_without_scope();
    co_await child();
}

const pmc::task lasting{"static"};

} // namespace

int main() {
    const coroutine destroyed = request(0);
    const coroutine staying = request(1);
    const coroutine moving = request(10);
    for (const coroutine& each : {destroyed, staying, moving}) each.handle.resume();
    pages.touch(500);
    destroyed.handle.destroy();
    staying.handle.resume();
    std::thread{moving.handle}.join();

    const coroutine first = without_suspend();
    const coroutine second = without_suspend();
    for (const coroutine& each : {first, second, first, second}) each.handle.resume();

    for (int turn = 0; turn < 100; ++turn) parent().handle.resume();

    { const auto running = lasting.run(); }
    static const auto* const leaked = new pmc::task{"leaked"};
    const auto running = leaked->run();
}
#endif
