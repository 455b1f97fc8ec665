#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_API_BEGIN

/// Whose work is counted. The default is the calling thread.
class target {
public:
    constexpr target() noexcept = default;

    /// Everything that runs on one CPU. System-wide events (power, uncore) need this.
    static constexpr target cpu(int number) noexcept { return {kind::cpu, number}; }
    /// One thread of any process, by its kernel thread id. 0 is the calling thread.
    static constexpr target thread(int id) noexcept { return {kind::thread, id}; }
    /// Every thread of a process. 0 is this process.
    static constexpr target process(int id) noexcept { return {kind::process, id}; }

    enum class kind : unsigned char { self, cpu, thread, process };
    [[nodiscard]] constexpr kind type() const noexcept { return kind_; }
    [[nodiscard]] constexpr int id() const noexcept { return id_; }

private:
    constexpr target(kind type, int id) noexcept : kind_(type), id_(id) {}
    kind kind_ = kind::self;
    int id_ = 0;
};

PMC_DETAIL_API_END
