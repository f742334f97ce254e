// A grid's threads as coroutines. Blocks take turns at running their threads forwards and backwards,
// so a missing barrier shows.
#include <setjmp.h>
#include <ucontext.h>

#include <vector>

#include "device.h"
#include "simulator.h"

Dim threadIdx, blockIdx, blockDim, gridDim;

namespace {

// The threads that have come to a barrier, and how often it has opened.
struct Barrier {
    unsigned waiting, opened;
};

struct Thread {
    std::vector<char> stack;
    jmp_buf place;
    bool done;
    // It may go on once this has opened more often than that.
    const Barrier* barrier;
    unsigned opened;
};

Thread threads[1024];
jmp_buf scheduler;
void (*kernel)(void**);
void** arguments;
Barrier block, warps[32];
int votes[2];
unsigned long long shuffled[2][1024];
// Whether the block's threads are plain calls, since its first came to no barrier.
bool plain;

void leave() {
    if (!_setjmp(threads[threadIdx.x].place)) _longjmp(scheduler, 1);
}

void live() {
    for (;; leave()) {
        kernel(arguments);
        threads[threadIdx.x].done = true;
    }
}

void resume(Thread& thread) {
    if (_setjmp(scheduler)) return;
    if (!thread.stack.empty()) _longjmp(thread.place, 1);
    thread.stack.resize(1 << 15);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    makecontext(&context, live, 0);
    setcontext(&context);
}

void wait(Barrier& barrier, unsigned size) {
    REQUIRE(!plain);
    Thread& thread = threads[threadIdx.x];
    thread.barrier = &barrier, thread.opened = barrier.opened;
    if (++barrier.waiting == size) barrier = {0, barrier.opened + 1};
    leave();
}

void run_block(bool backwards) {
    for (unsigned at = 0; at < blockDim.x; at++) threads[at].done = false, threads[at].barrier = nullptr;
    plain = false, threadIdx = {0, 0};
    resume(threads[0]);
    plain = threads[0].done;
    for (unsigned left = blockDim.x - plain; left > 0;) {
        bool moved = false;
        for (unsigned turn = 0; turn < blockDim.x; turn++) {
            Thread& thread = threads[threadIdx.x = backwards ? blockDim.x - 1 - turn : turn];
            if (thread.done || (thread.barrier && thread.barrier->opened == thread.opened)) continue;
            if (plain) kernel(arguments), thread.done = true; else resume(thread);
            moved = true, left -= thread.done;
        }
        REQUIRE(moved && "some threads wait at a barrier that others never reach");
    }
}

}  // namespace

int simulated_barrier(bool vote) {
    int& count = votes[block.opened % 2];
    count = (block.waiting ? count : 0) + vote;
    wait(block, blockDim.x);
    return count;
}

unsigned long long simulated_shuffle(unsigned long long bits, int lanes) {
    Barrier& warp = warps[threadIdx.x / 32];
    unsigned long long* slots = shuffled[warp.opened % 2];
    slots[threadIdx.x] = bits;
    wait(warp, 32);
    return slots[threadIdx.x ^ lanes];
}

void run_grid(void (*entry)(void**), void** given, unsigned across, unsigned down, unsigned size) {
    static bool backwards;
    REQUIRE(across > 0 && down > 0 && down < 65536 && size > 0 && size <= 1024 && size % 32 == 0);
    kernel = entry, arguments = given, gridDim = {across, down}, blockDim = {size, 1};
    for (unsigned y = 0; y < down; y++) {
        for (unsigned x = 0; x < across; x++) blockIdx = {x, y}, run_block(backwards = !backwards);
    }
}
