// A perf group as a program without pmc would open and read it.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

class raw_group {
public:
    raw_group(unsigned type, unsigned first, unsigned second)
        : leader_(open(type, first, -1)), member_(open(type, second, leader_)) {}
    raw_group(const raw_group&) = delete;
    raw_group& operator=(const raw_group&) = delete;
    ~raw_group() {
        close(member_);
        close(leader_);
    }

    [[nodiscard]] bool read() const {
        std::uint64_t record[5];
        return ::read(leader_, record, sizeof record) == sizeof record;
    }

private:
    static int open(unsigned type, unsigned config, int leader) {
        perf_event_attr attributes{};
        attributes.size = sizeof attributes;
        attributes.type = type;
        attributes.config = config;
        attributes.exclude_kernel = 1;
        attributes.read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        return static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, -1, leader, 0));
    }

    int leader_;
    int member_;
};
