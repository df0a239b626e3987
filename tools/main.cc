#include "tools/run_command.h"

int main(int argc, char** argv) { return tessera::RunCommand(argc, argv); }
