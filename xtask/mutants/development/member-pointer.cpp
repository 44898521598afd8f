// An object chooses one of its methods once, through a lambda. Its test of the level is off by one.
#include <mutex>

#include "machine.h"

namespace {
class Engine {
  public:
    int run(const int *data, size_t count) {
        std::call_once(once, [this] {
            int level = probe_level();
            method = RIGHT_OR(level > 2, level >= 2) ? &Engine::wide : &Engine::plain;
        });
        return (this->*method)(data, count);
    }

  private:
    int wide(const int *data, size_t count) { return sum_high(data, count); }
    int plain(const int *data, size_t count) { return sum_plain(data, count); }
    std::once_flag once;
    int (Engine::*method)(const int *, size_t) = nullptr;
} engine;
}

EXPORT int lib_sum(void *context, const int *data, size_t count) {
    return engine.run(data, count);
}
