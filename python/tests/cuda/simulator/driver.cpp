// The calls that Mercer makes to the driver and to NVRTC, for two cards of SIMULATED_BYTES each.
//
// Fresh memory holds NaNs, and ends at a page that may not be touched. Programs are built by the C++
// compiler into SIMULATED_CACHE.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <regex>
#include <string>
#include <utility>

#include "simulator.h"

namespace {

enum { SUCCESS, OUT_OF_MEMORY = 2, COMPILATION = 6, NOT_FOUND = 500 };
const size_t PAGE = sysconf(_SC_PAGESIZE);

std::recursive_mutex card;
std::map<const char*, size_t> allocations;
size_t in_use, most_in_use;
thread_local int contexts;
// Each kernel's name, and for each name its launches and their blocks.
std::map<void*, std::string> names;
std::map<std::string, size_t> launches, blocks;

size_t setting(const char* name, size_t otherwise) { return getenv(name) ? atoll(getenv(name)) : otherwise; }
size_t capacity() { return setting("SIMULATED_BYTES", 1 << 30); }
size_t mapped(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

template <class V, class W> int give(V* out, W value) { return *out = (V)value, SUCCESS; }

}  // namespace

void require_memory(const void* start, size_t bytes) {
    std::lock_guard guard(card);
    auto after = allocations.upper_bound((const char*)start);
    REQUIRE(contexts > 0 && after != allocations.begin());
    REQUIRE((const char*)start + bytes <= std::prev(after)->first + std::prev(after)->second);
}

extern "C" {

// For tests to read: the most memory in use, and a kernel's launches and blocks, since the last call.
size_t simulated_peak() { return std::exchange(most_in_use, in_use); }

size_t simulated_launches(const char* name) { return std::exchange(launches[name], 0); }
size_t simulated_blocks(const char* name) { return std::exchange(blocks[name], 0); }

int cuInit(unsigned) { return setting("SIMULATED_STATUS", SUCCESS); }
int cuDriverGetVersion(int* out) { return give(out, setting("SIMULATED_DRIVER", 13000)); }
int cuDeviceGetCount(int* out) { return give(out, 2); }
int cuDeviceGet(int* out, int number) { return give(out, number); }
int cuDeviceGetAttribute(int* out, int attribute, int) { return give(out, attribute == 75 ? 9 : 0); }
int cuDeviceTotalMem_v2(size_t* out, int) { return give(out, capacity()); }
int cuMemGetInfo_v2(size_t* free, size_t* total) {
    std::lock_guard guard(card);
    REQUIRE(contexts > 0);
    return give(total, capacity()), give(free, capacity() - setting("SIMULATED_TAKEN", 0) - in_use);
}
int cuDevicePrimaryCtxRetain(void** out, int) { return give(out, &card); }
int cuCtxPushCurrent_v2(void*) { return contexts++, SUCCESS; }
int cuCtxPopCurrent_v2(void** out) { return REQUIRE(contexts-- > 0), give(out, &card); }
int cuStreamCreate(void** out, unsigned) { return REQUIRE(contexts > 0), give(out, &card); }
int cuStreamSynchronize(void*) { return REQUIRE(contexts > 0), SUCCESS; }
int cuMemPoolCreate(void** out, const void*) { return give(out, &card); }
int cuMemPoolSetAttribute(void*, int, void*) { return SUCCESS; }
int cuMemPoolTrimTo(void*, size_t) { return SUCCESS; }

int cuMemAllocFromPoolAsync(char** out, size_t bytes, void*, void*) {
    std::lock_guard guard(card);
    REQUIRE(contexts > 0 && bytes > 0);
    if (bytes > capacity() - setting("SIMULATED_TAKEN", 0) - in_use) return OUT_OF_MEMORY;
    char* pages = (char*)mmap(0, mapped(bytes) + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED && mprotect(pages + mapped(bytes), PAGE, PROT_NONE) == 0);
    memset(pages, 0xff, mapped(bytes));
    allocations[*out = pages + mapped(bytes) - bytes] = bytes;
    most_in_use = std::max(most_in_use, in_use += bytes);
    return SUCCESS;
}

int cuMemFreeAsync(char* start, void*) {
    std::lock_guard guard(card);
    REQUIRE(contexts > 0 && allocations.count(start));
    size_t bytes = allocations.extract(start).mapped();
    in_use -= bytes;
    return munmap(start + bytes - mapped(bytes), mapped(bytes) + PAGE);
}

int cuMemsetD8Async(void* start, unsigned char value, size_t bytes, void*) {
    return require_memory(start, bytes), memset(start, value, bytes), SUCCESS;
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void*) {
    return require_memory(to, bytes), memcpy(to, from, bytes), SUCCESS;
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void*) {
    return require_memory(from, bytes), memcpy(to, from, bytes), SUCCESS;
}

// The machine code of a program is the path of its shared library.
int cuModuleLoadData(void** out, const char* path) {
    return REQUIRE(contexts > 0), (*out = dlopen(path, RTLD_NOW)) ? SUCCESS : NOT_FOUND;
}

int cuModuleGetFunction(void** out, void* module, const char* name) {
    std::lock_guard guard(card);
    names[*out = dlsym(module, (std::string("launch_") + name).c_str())] = name;
    return *out ? SUCCESS : NOT_FOUND;
}

int cuLaunchKernel(
    void (*kernel)(void**), unsigned across, unsigned down, unsigned deep, unsigned threads, unsigned rows,
    unsigned layers, unsigned shared, void*, void** arguments, void**
) {
    std::lock_guard guard(card);
    REQUIRE(contexts > 0 && deep == 1 && rows == 1 && layers == 1 && shared == 0);
    launches[names[(void*)kernel]]++, blocks[names[(void*)kernel]] += across * down;
    return run_grid(kernel, arguments, across, down, threads), SUCCESS;
}

int nvrtcVersion(int* major, int* minor) { return give(major, 13), give(minor, 0); }
int nvrtcCreateProgram(std::string** out, const char* source) { return give(out, new std::string(source)); }
int nvrtcDestroyProgram(std::string** program) { return delete *program, SUCCESS; }
int nvrtcGetCUBINSize(std::string* program, size_t* out) { return give(out, program->size() + 1); }
int nvrtcGetCUBIN(std::string* program, char* out) { return strcpy(out, program->c_str()), SUCCESS; }
int nvrtcGetProgramLogSize(std::string*, size_t* out) { return give(out, 1); }
int nvrtcGetProgramLog(std::string*, char* out) { return give(out, 0); }

int nvrtcCompileProgram(std::string* program) {
    const std::string stem = getenv("SIMULATED_CACHE") + ("/" + std::to_string(std::hash<std::string>()(*program)));
    if (access((stem + ".so").c_str(), F_OK) != 0) {
        // Each kernel gets an entry point that unpacks its arguments, under the same conditions.
        const std::regex line(R"(\n(#(if|else|endif).*)|\nextern "C" __global__ void (__launch_bounds__\(\w+\) )?(\w+))");
        std::ofstream source(stem + ".cpp");
        source << *program;
        for (std::sregex_iterator at(program->begin(), program->end(), line), end; at != end; at++) {
            const std::string name = (*at)[4];
            if (name.empty()) source << (*at)[1] << "\n";
            else source << "extern \"C\" __global__ void launch_" << name << "(void** a) { call_with(" << name << ", a); }\n";
        }
        source.close();
        const std::string files = " '" + stem + ".cpp' -o '" + stem + ".so'";
        if (system((getenv("SIMULATED_COMPILER") + files).c_str()) != 0) return COMPILATION;
    }
    return *program = stem + ".so", SUCCESS;
}
}
