// Trains the program of examples/loop with the runtime alone, and prints the first losses.

#include <dtc/Error.h>
#include <dtc/Trainer.h>

#include <iostream>

int main(int argc, char **argv) {
  try {
    dtc::Trainer trainer(dtc::Program::load(argc > 1 ? argv[1] : "loop.program"));
    const std::vector<float> x(6, 1);
    for (const std::int64_t counter : {0, 1}) {
      const std::vector<std::int64_t> start(2, counter);
      std::cout << trainer.step({{"x", {x, {2, 3}}}, {"start", {start, {2}}}}).loss << '\n';
    }
  } catch (const dtc::InputError &error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
