// librdkafka uses C11's threads, which the thread sanitizer does not see, and crashes in. In a program that is built
// with it, these stand in for the C library's, and go through the POSIX calls that it does see.
#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <utility>

namespace {

int outcome(int error) {
    if (error == ETIMEDOUT) return thrd_timedout;
    return error == 0 ? thrd_success : thrd_error;
}

// The C library lays each type out as its POSIX counterpart.
pthread_mutex_t* posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

using Start = std::pair<thrd_start_t, void*>;

void* run(void* argument) {
    const std::unique_ptr<Start> start(static_cast<Start*>(argument));
    return reinterpret_cast<void*>(intptr_t{start->first(start->second)});  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
    return outcome(pthread_create(thread, nullptr, run, new Start(function, argument)));
}

int thrd_join(thrd_t thread, int* result) {
    void* returned = nullptr;
    const int error = pthread_join(thread, &returned);
    if (result != nullptr) *result = static_cast<int>(reinterpret_cast<intptr_t>(returned));
    return outcome(error);
}

void call_once(once_flag* flag, void (*function)()) { pthread_once(reinterpret_cast<pthread_once_t*>(flag), function); }

int mtx_lock(mtx_t* mutex) { return outcome(pthread_mutex_lock(posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return outcome(pthread_mutex_unlock(posix(mutex))); }

int cnd_wait(cnd_t* condition, mtx_t* mutex) { return outcome(pthread_cond_wait(posix(condition), posix(mutex))); }
int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* until) {
    return outcome(pthread_cond_timedwait(posix(condition), posix(mutex), until));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
