// Small sysfs trees for machines that the tests do not run on. A line is "<file> <content>", and
// one that ends in a slash is the folder for the lines after it.
#pragma once

#include <pmc/detail/os/system_files.hpp>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace trees {

inline constexpr const char* common = R"(
bus/event_source/devices/software/
type 1
bus/event_source/devices/tracepoint/
type 2
kernel/tracing/events/
enable 0
syscalls/enable 0
syscalls/sys_enter_read/id 700
syscalls/sys_enter_write/id 698
syscalls/sys_enter_futex/id 452
sched/sched_switch/id 316
)";

inline constexpr const char* intel = R"(
bus/event_source/devices/cpu/
type 4
format/event config:0-7
format/umask config:8-15
format/edge config:18
format/inv config:23
format/cmask config:24-31
format/in_tx config:32
format/in_tx_cp config:33
format/ldlat config1:0-15
format/frontend config1:0-23
events/cpu-cycles event=0x3c
events/instructions event=0xc0
events/ref-cycles event=0x00,umask=0x03
events/mem-loads event=0xcd,umask=0x1,ldlat=3
events/cycles-t event=0x3c,in_tx=1
events/cycles-ct event=0x3c,in_tx=1,in_tx_cp=1
events/tx-start event=0xc9,umask=0x1
events/el-start event=0xc8,umask=0x1
events/topdown-total-slots event=0x3c,umask=0x0
events/topdown-total-slots.scale 4
events/topdown-slots-issued event=0xe,umask=0x1
events/topdown-slots-retired event=0xc2,umask=0x2
events/topdown-fetch-bubbles event=0x9c,umask=0x1
events/topdown-recovery-bubbles event=0xd,umask=0x1
events/topdown-recovery-bubbles.scale 4
bus/event_source/devices/msr/
type 9
format/event config:0-63
events/tsc event=0x00
events/aperf event=0x01
events/mperf event=0x02
events/pperf event=0x03
events/cpu_thermal_margin event=0x07
events/cpu_thermal_margin.snapshot 1
bus/event_source/devices/power/
type 11
cpumask 0
format/event config:0-7
events/energy-pkg event=0x02
events/energy-pkg.scale 2.3283064365386962890625e-10
events/energy-pkg.unit Joules
bus/event_source/devices/uncore_imc_0/
type 13
cpumask 0
format/event config:0-7
format/umask config:8-15
events/cas_count_read event=0x04,umask=0x03
events/cas_count_write event=0x04,umask=0x0c
bus/event_source/devices/uncore_imc_1/
type 14
cpumask 0
format/event config:0-7
format/umask config:8-15
events/cas_count_read event=0x04,umask=0x03
events/cas_count_write event=0x04,umask=0x0c
bus/event_source/devices/uncore_imc_free_running_0/
type 15
cpumask 0
format/event config:0-7
events/dclk event=0xff
)";

inline constexpr const char* hybrid = R"(
bus/event_source/devices/cpu_core/
type 4
cpus 0
format/event config:0-7
format/umask config:8-15
events/cpu-cycles event=0x3c
events/instructions event=0xc0
events/mem-stores event=0xcd,umask=0x2
events/slots event=0x00,umask=0x4
events/topdown-retiring event=0x00,umask=0x80
events/topdown-bad-spec event=0x00,umask=0x81
events/topdown-fe-bound event=0x00,umask=0x82
events/topdown-be-bound event=0x00,umask=0x83
events/topdown-mem-bound event=0x00,umask=0x87
bus/event_source/devices/cpu_atom/
type 10
cpus 1
format/event config:0-7
format/umask config:8-15
events/cpu-cycles event=0x3c
events/instructions event=0xc0
events/mem-stores event=0xd0,umask=0x6
events/topdown-retiring event=0xc2
events/topdown-bad-spec event=0x73
events/topdown-fe-bound event=0x71
events/topdown-be-bound event=0x74
)";

inline constexpr const char* amd = R"(
bus/event_source/devices/cpu/
type 4
format/event config:0-7,32-35
format/umask config:8-15
format/edge config:18
format/inv config:23
format/cmask config:24-31
events/cpu-cycles event=0x76
events/instructions event=0xc0
events/branch-misses event=0xc3
bus/event_source/devices/msr/
type 9
format/event config:0-63
events/tsc event=0x00
)";

inline constexpr const char* arm = R"(
bus/event_source/devices/armv8_pmuv3_0/
type 8
cpus 0-1
format/event config:0-15
format/long config1:0
format/rdpmc config1:1
events/cpu_cycles event=0x0011
events/inst_retired event=0x0008
events/l1d_cache_refill event=0x0003
bus/event_source/devices/hv_gpci/
type 12
cpumask 0
format/request config:0-31
format/phys_processor_idx config:32-63
events/dtbp_ptitc request=0x10,phys_processor_idx=?
)";

inline constexpr const char* big_little = R"(
bus/event_source/devices/armv8_cortex_a55/
type 9
cpus 0-3
format/event config:0-15
events/l1d_cache_refill event=0x0003
bus/event_source/devices/armv8_cortex_a76/
type 8
cpus 4-7
format/event config:0-15
events/l1d_cache_refill event=0x0003
events/l3d_cache event=0x002b
)";

/// Makes pmc see a tree in place of /sys for as long as it lives.
class machine {
public:
    explicit machine(const char* own, const char* shared = common) {
        if (mkdtemp(root_.data()) == nullptr) std::abort();
        std::istringstream lines{std::string{shared} + own};
        std::string folder;
        for (std::string line; std::getline(lines, line);) {
            const std::size_t space = line.find(' ');
            if (space == std::string::npos) {
                folder = line;
                continue;
            }
            const std::filesystem::path file = root_ + "/sys/" + folder + line.substr(0, space);
            std::filesystem::create_directories(file.parent_path());
            std::ofstream{file} << line.substr(space + 1) << '\n';
        }
        enter();
    }
    machine(const machine&) = delete;
    machine& operator=(const machine&) = delete;
    ~machine() {
        pmc::detail::system_root = "";
        std::error_code ignored;
        std::filesystem::remove_all(root_, ignored);
    }

    void enter() const { pmc::detail::system_root = root_.c_str(); }

private:
    std::string root_ = "/tmp/pmc-sysfs-XXXXXX";
};

} // namespace trees
