// An asio server with C++20 coroutines on three threads, and a second process that loads it over
// loopback. Each request is one pmc::task, which is suspended whenever its coroutine is.
#include <pmc/pmc.hpp>

// Older versions of asio do not know that clang has standard coroutines.
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1
#include <asio.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <random>
#include <thread>
#include <vector>

namespace {

using asio::ip::tcp;

struct request {
    std::uint32_t id;
    std::uint32_t wants_sorting;
    std::uint32_t rows;
};

constexpr int connections = 4;
constexpr std::uint32_t requests = 2000;
constexpr std::uint32_t oversized_request = 1234;

std::uint64_t compute(const request& next) {
    PMC_FUNCTION();
    std::vector<std::uint_fast32_t> rows(next.rows);
    std::generate(rows.begin(), rows.end(), std::minstd_rand{next.id});
    if (next.wants_sorting != 0) std::sort(rows.begin(), rows.end());
    return rows[rows.size() / 2];
}

asio::awaitable<void> answer(tcp::socket& socket, request next) {
    const pmc::task task{next.wants_sorting != 0 ? "median" : "get"};
    auto running = task.run();
    pmc::tag_call(next.id);
    pmc::add_items(next.rows);
    const std::uint64_t result = compute(next);

    PMC_SCOPE("reply");
    const auto away = running.suspend(); // other requests run meanwhile, and are not counted here
    co_await asio::async_write(socket, asio::buffer(&result, sizeof result), asio::use_awaitable);
}

/// Ends by an exception when the client closes the connection.
asio::awaitable<void> serve(tcp::socket socket) {
    for (request next{};;) {
        co_await asio::async_read(socket, asio::buffer(&next, sizeof next), asio::use_awaitable);
        co_await answer(socket, next);
    }
}

void send_requests(const tcp::endpoint& server) {
    asio::io_context context;
    std::vector<tcp::socket> sockets;
    while (sockets.size() < connections) sockets.emplace_back(context).connect(server);
    for (std::uint32_t id = 1; id <= requests;) {
        for (tcp::socket& socket : sockets) {
            const bool sorts = id % 2 == 0;
            const request next{id, sorts,
                               id == oversized_request ? 1'000'000U
                               : sorts                 ? 2000U
                                                       : 100U};
            asio::write(socket, asio::buffer(&next, sizeof next));
            ++id;
        }
        std::uint64_t result = 0;
        for (tcp::socket& socket : sockets)
            asio::read(socket, asio::buffer(&result, sizeof result));
    }
}

} // namespace

int main() try {
    asio::io_context context;
    tcp::acceptor acceptor{context, {asio::ip::address_v4::loopback(), 0}};
    const pid_t client = fork();
    if (client == 0) {
        send_requests(acceptor.local_endpoint());
        _exit(0);
    }
    if (client < 0) return 1;
    for (int accepted = 0; accepted < connections; ++accepted)
        asio::co_spawn(context, serve(acceptor.accept()), asio::detached);

    std::thread threads[3];
    for (std::thread& thread : threads)
        thread = std::thread{[&context] {
            PMC_SCOPE("event loop"); // gets what no request does
            context.run();
        }};
    for (std::thread& thread : threads) thread.join();
    int status = 1;
    waitpid(client, &status, 0);
    return status == 0 ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
