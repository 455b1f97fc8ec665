// Call chains from the kernel, and branch stacks from scripted buffers.
#include "fake_ring.hpp"
#include "fixtures.hpp"

#include <filesystem>
#include <fstream>

namespace stacks_test {

using namespace support;
using pmc::detail::sample_decoder;
using std::uint64_t;

// Asking for its frame's address gives a function a frame pointer, whatever the flags.
void* volatile frame = nullptr;
uint64_t returns_to[2];

[[gnu::noinline]] void inner() {
    frame = __builtin_frame_address(0);
    returns_to[0] = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
    fresh_pages pages{20};
    pages.touch(20);
}

[[gnu::noinline]] void outer() {
    inner();
    frame = __builtin_frame_address(0);
    returns_to[1] = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
}

pmc::sampler_options with_chains() {
    pmc::sampler_options options;
    options.call_chain = true;
    return options;
}

TEST_CASE("a call chain has the address, then each return address") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{each_fault, {}, with_chains()};
    outer();
    REQUIRE(sampler.start());
    outer();
    sampler.stop();
    int in_inner = 0;
    for (const pmc::sample& sample : drained(sampler)) {
        if (pmc::function_at(sample.ip()) != "stacks_test::inner()") continue;
        ++in_inner;
        REQUIRE(sample.call_chain().size() >= 3);
        CHECK(sample.call_chain()[0] == sample.ip());
        CHECK(sample.call_chain()[1] == returns_to[0]);
        CHECK(sample.call_chain()[2] == returns_to[1]);
        CHECK(sample.counts()["page-faults"].value() == 1);
    }
    CHECK(in_inner >= 20);
}

TEST_CASE("without the options, a sample has no chain and no branches") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{each_fault};
    sample_faults(sampler, 1);
    const pmc::sample first = drained(sampler).at(0);
    CHECK(first.call_chain().empty());
    CHECK(first.branches().empty());
    CHECK_FALSE(first.count_at_branch(0, "page-faults"));
}

TEST_CASE("chains look cut short if most have no caller, or one that is not code") {
    const auto looks_cut = [](const std::vector<uint64_t>& callers, int process) {
        pmc::detail::sample_format format = format_for(1);
        format.chain_depth = 8;
        sample_decoder decoder{format};
        pmc::detail::chain_check check;
        fake_ring ring{64};
        for (uint64_t at = 1; at <= 1000; ++at) {
            fake_sample sample{at, at, {at}};
            sample.stacks = {2 + callers.size(), PERF_CONTEXT_USER, 0x1000};
            sample.stacks.insert(sample.stacks.end(), callers.begin(), callers.end());
            ring.write(sample);
            check.note(ring.drain(decoder).at(0));
        }
        return check.looks_cut_short(process);
    };
    CHECK(looks_cut({}, fake_ring::process));
    CHECK(looks_cut({reinterpret_cast<std::uintptr_t>(&frame)}, fake_ring::process));
    CHECK_FALSE(looks_cut({reinterpret_cast<std::uintptr_t>(&outer)}, fake_ring::process));
    CHECK_FALSE(looks_cut({0x2000}, fake_ring::process + 1));
}

/// The three words of an entry, laid out by the system's header.
void add_branch(std::vector<uint64_t>& words, uint64_t from, uint64_t to, bool mispredicted,
                std::uint16_t cycles) {
    perf_branch_entry entry{};
    entry.from = from;
    entry.to = to;
    entry.mispred = mispredicted;
    entry.predicted = !mispredicted;
    entry.cycles = cycles;
    entry.type = PERF_BR_RET;
    words.resize(words.size() + 3);
    std::memcpy(&words[words.size() - 3], &entry, sizeof entry);
}

TEST_CASE("branches follow the chain, with or without their counters") {
    pmc::detail::sample_format format = format_for(3);
    format.chain_depth = 8;
    format.has_branches = true;
    format.counter_masks = {0, 0b11, 0b1100};
    sample_decoder decoder{format};
    fake_ring ring{64, 50};

    fake_sample written{10, 10, {1, 2, 3}};
    written.stacks = {3, PERF_CONTEXT_USER, 0xa0, 0xb0, 2};
    add_branch(written.stacks, 0x10, 0x20, true, 65535);
    add_branch(written.stacks, 0x30, 0x40, false, 0);
    ring.write(written);
    const pmc::sample plain = ring.drain(decoder).at(0);
    CHECK(plain.call_chain() == std::vector<uint64_t>{0xa0, 0xb0});
    REQUIRE(plain.branches().size() == 2);
    const pmc::sample::branch& newest = plain.branches()[0];
    const pmc::sample::branch& oldest = plain.branches()[1];
    CHECK((newest.from == 0x10 && newest.to == 0x20 && newest.mispredicted && !newest.predicted));
    CHECK((oldest.from == 0x30 && oldest.to == 0x40 && !oldest.mispredicted && oldest.predicted));
    CHECK(newest.cycles == 65535);
    CHECK_FALSE(oldest.cycles);
    CHECK_FALSE(plain.count_at_branch(0, "e1"));

    written.stacks.insert(written.stacks.end(), {0b1101, 0b0010});
    ring.write(written);
    const pmc::sample counted = ring.drain(decoder).at(0);
    CHECK(counted.count_at_branch(0, "e1") == 1);
    CHECK(counted.count_at_branch(0, "e2") == 3);
    CHECK(counted.count_at_branch(1, "e1") == 2);
    CHECK(counted.count_at_branch(1, "e2") == 0);
    CHECK_FALSE(counted.count_at_branch(0, "e0"));
    CHECK_FALSE(counted.count_at_branch(2, "e1"));

    written.stacks = {0, 0}; // the PMU gave no stack
    ring.write(written);
    CHECK(ring.drain(decoder).at(0).branches().empty());
    CHECK(decoder.gaps().unreadable == 0);
}

TEST_CASE("a sample whose lengths do not fill it exactly is unreadable") {
    pmc::detail::sample_format format = format_for(1);
    format.chain_depth = 8;
    format.has_branches = true;
    sample_decoder decoder{format};
    fake_ring ring{256};
    const std::vector<std::vector<uint64_t>> wrong{
        {},       {0}, {2, 1, 0}, {~uint64_t{0}, 0}, {0, 1, 1, 1}, {0, 0x5555555555555556, 1, 1},
        {0, 0, 0}};
    for (const std::vector<uint64_t>& stacks : wrong)
        ring.write({10, 10, {1}, 0, 0, {}, 0, stacks});
    CHECK(ring.drain(decoder).empty());
    CHECK(decoder.gaps().unreadable == wrong.size());
}

TEST_CASE("the leader asks for branches, and as many members as the CPU logs for counters") {
    using namespace pmc::detail;
    event_list list = parse_events("{faults/name=a/,faults/name=b/,faults/name=c/,faults/name=d/,"
                                   "faults/name=e/}:S");
    for (const size_t at : {0U, 1U, 3U, 4U}) list.events[at].kind = event_kind::hardware;
    sampling_plan plan{list};
    const planned_group group = plan.groups().at(0);
    pmc::sampler_options options;
    options.branch_stack = true;

    const std::string root = std::filesystem::temp_directory_path() / concat({"caps", getpid()});
    const std::string caps = concat({root, pmu_directory, "cpu/caps"});
    std::filesystem::create_directories(caps);
    std::ofstream{caps + "/branch_counter_nr"} << "2\n";
    std::ofstream{caps + "/branch_counter_width"} << "2\n";
    system_root = root.c_str();
    const group_request request{plan, group, options};
    system_root = "";
    std::filesystem::remove_all(root);

    CHECK(request.format.counter_masks == std::vector<uint64_t>{0, 0b11, 0, 0b1100, 0});
    CHECK((request.leader_attributes().sample_type & PERF_SAMPLE_BRANCH_STACK) != 0);
    CHECK(request.leader_attributes().branch_sample_type ==
          (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY));
    CHECK(request.follower_attributes(1).branch_sample_type == (PERF_SAMPLE_BRANCH_USER | 1 << 19));
    CHECK(request.follower_attributes(4).branch_sample_type == 0);
}

TEST_CASE("a software event says why it has no branch stack") {
    SKIP_UNLESS(has_perf());
    pmc::sampler_options options;
    options.branch_stack = true;
    CHECK(mentions(pmc::sampler{"cpu-clock", {}, options}.error(), "CPU that records branches"));
}

} // namespace stacks_test
