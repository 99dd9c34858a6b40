// Runs a block's threads as coroutines that take turns. Blocks run in order, or at once if they cooperate.
#include <cstdio>
#include <cstring>
#include <memory>
#include <thread>
#include <ucontext.h>
#include <vector>

typedef unsigned long long Bits;
struct uint3 { unsigned x, y, z; };
struct Place { uint3 thread, block, block_dim, grid_dim; unsigned lane, shared_bytes; char* shared; };

namespace {
constexpr size_t STACK_BYTES = 1 << 17;
const char* fault;

struct Thread {
    Place place;
    ucontext_t context;
    bool ended = false;
    unsigned mask = 0, present = 0;  // The warp operation that it waits at, and who came.
    Bits value, *all;
    void* site = nullptr;
};

struct Block {
    void (*kernel)(char**);
    char** table;
    std::vector<Thread> threads;
    Thread* running;
    ucontext_t home;
    int living, arrived = 0, votes = 0, passed = 0, last_votes, last_living;

    Thread* lane(int number) {
        size_t index = running - threads.data() - running->place.lane + number;
        return index < threads.size() && !threads[index].ended ? &threads[index] : nullptr;
    }
};
thread_local Block* block;

void start() {
    block->kernel(block->table);
    block->running->ended = true;
    --block->living;
}

uint3 unravel(unsigned n, uint3 shape) { return {n % shape.x, n / shape.x % shape.y, n / shape.x / shape.y}; }

void run_block(void (*kernel)(char**), char** table, Place place, unsigned number) {
    Block own{kernel, table};
    block = &own;
    own.living = place.block_dim.x * place.block_dim.y * place.block_dim.z;
    own.threads.resize(own.living);
    std::unique_ptr<char[]> stacks(new char[own.living * STACK_BYTES]);
    std::vector<__int128> shared(place.shared_bytes / 16 + 1);
    place.shared = (char*)shared.data();
    place.block = unravel(number, place.grid_dim);
    for (int n = 0; n < own.living; ++n) {
        Thread& thread = own.threads[n];
        place.thread = unravel(n, place.block_dim), place.lane = n % 32;
        thread.place = place;
        getcontext(&thread.context);
        thread.context.uc_stack = {&stacks[n * STACK_BYTES], 0, STACK_BYTES};
        thread.context.uc_link = &own.home;
        makecontext(&thread.context, start, 0);
    }
    while (own.living && !fault)
        for (Thread& thread : own.threads)
            if (!thread.ended && !fault) swapcontext(&own.home, &(own.running = &thread)->context);
}
}  // namespace

extern "C" {
Place* host_place() { return &block->running->place; }

void host_yield() { swapcontext(&block->running->context, &block->home); }

void host_fault(const char* code, const char* message) {
    fprintf(stderr, "%s\n", message);
    fault = code;
    host_yield();
}

int host_barrier(int predicate, int* living) {
    Block& b = *block;
    ++b.arrived, b.votes += !!predicate;
    for (int passed = b.passed; b.passed == passed; host_yield())
        if (b.arrived == b.living) {
            b.last_votes = b.votes, b.last_living = b.living, b.arrived = b.votes = 0, ++b.passed;
            break;
        }
    if (living) *living = b.last_living;
    return b.last_votes;
}

unsigned host_exchange(unsigned mask, Bits value, Bits* all) {
    Thread& self = *block->running;
    self.mask = mask, self.value = value, self.all = all;
    while (self.mask) {
        Bits values[32] = {};
        unsigned named = 0, present = 0;
        for (int n = 0; n < 32; ++n)
            if (Thread* other = mask >> n & 1 ? block->lane(n) : nullptr)
                named |= 1u << n, present |= unsigned(other->mask == mask) << n, values[n] = other->value;
        if (named != present) host_yield();
        else for (int n = 0; n < 32; ++n)
            if (Thread* other = present >> n & 1 ? block->lane(n) : nullptr)
                memcpy(other->all, values, sizeof values), other->mask = 0, other->present = present;
    }
    return self.present;
}

unsigned host_active(void* site) {
    Thread& self = *block->running;
    self.site = site;
    for (int turn = 0; turn < 4 && self.site; ++turn) host_yield();  // Lets lanes that are behind catch up.
    unsigned together = 0;
    for (int n = 0; n < 32 && self.site; ++n) together |= unsigned(block->lane(n) && block->lane(n)->site == site) << n;
    for (int n = 0; n < 32; ++n)
        if (together >> n & 1) block->lane(n)->site = nullptr, block->lane(n)->present = together;
    return self.present;
}

const char* host_launch(void (*kernel)(char**), char** table, unsigned* shape, int cooperative) {
    Place place{{}, {}, {shape[3], shape[4], shape[5]}, {shape[0], shape[1], shape[2]}, 0, shape[6]};
    std::vector<std::thread> together;
    fault = nullptr;
    for (unsigned n = 0; n < shape[0] * shape[1] * shape[2] && !fault; ++n)
        if (cooperative) together.emplace_back(run_block, kernel, table, place, n);
        else run_block(kernel, table, place, n);
    for (std::thread& thread : together) thread.join();
    return fault;
}
}
