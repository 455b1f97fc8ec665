// What the manual's fragments of code take for granted: the reader's own program.
#pragma once

#include <pmc/adapters/benchmark.hpp>
#include <pmc/check.hpp>
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#if defined(__cpp_impl_coroutine)
#include <coroutine>

struct coroutine {
    struct promise_type {
        coroutine get_return_object();
        std::suspend_never initial_suspend();
        std::suspend_never final_suspend() noexcept;
        void return_void();
        void unhandled_exception();
    };
};
#endif

struct request {
    std::uint64_t id;
    std::string kind;
};

struct thread_pool {
    void post(std::function<void()> job);
};

extern thread_pool pool;
extern std::string text;
extern std::vector<int> numbers;
extern std::vector<int> image;
extern benchmark::State& state;

long brightness(const std::vector<int>& pixels);
int parse(const std::string& input);
int parse(const request& next);
void respond(const request& next);
void shuffle(std::vector<int>& values);
void sort(std::vector<int>& values);
void prepare();
void serve();
void warm_up();
void work();
