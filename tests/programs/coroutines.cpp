// Scopes across co_await. Needs C++20.
#include <pmc/scope.hpp>

#if defined(__cpp_impl_coroutine)
#include <pthread.h>

#include <coroutine>

namespace {

struct task {
    struct promise_type {
        task get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
};

task across_await() {
    PMC_SCOPE("across");
    co_await std::suspend_always{};
}

task between_awaits() {
    co_await std::suspend_always{};
    PMC_SCOPE("between");
}

[[gnu::noinline]] void start(task& next) { next = across_await(); }

void* resume(void* suspended) {
    static_cast<task*>(suspended)->handle.resume();
    return nullptr;
}

} // namespace

int main() {
    task moved = across_await();
    pthread_t thread;
    pthread_create(&thread, nullptr, resume, &moved);
    pthread_join(thread, nullptr);

    task first = across_await();
    { PMC_SCOPE("meanwhile"); }
    resume(&first);

    // Started from one place, these look like recursion.
    task several[3];
    for (task& next : several) start(next);
    for (task& next : several) resume(&next);

    task whole = between_awaits();
    resume(&whole);
    PMC_SCOPE("later");
}
#endif
