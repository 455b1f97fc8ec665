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

    { const auto running = lasting.run(); }
    static const auto* const leaked = new pmc::task{"leaked"};
    const auto running = leaked->run();
}
#endif
