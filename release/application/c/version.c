// A plain C program. It compiles a convolution, and then prints Tessera's version.

#include <stdio.h>

#include "tessera/c_api.h"

int main(void) {
  tessera_context* context = NULL;
  tessera_problem* problem = NULL;
  tessera_plan* plan = NULL;
  tessera_error* error = tessera_context_create(NULL, &context);
  if (!error) error = tessera_problem_parse("conv2d src=1x3x3x1 weights=1x2x2x1", &problem);
  if (!error) error = tessera_plan_create(context, problem, NULL, &plan);
  puts(error ? tessera_error_message(error) : tessera_version());

  const int32_t code = tessera_error_code(error);
  tessera_error_release(error);
  tessera_plan_release(plan);
  tessera_problem_release(problem);
  tessera_context_release(context);
  return code;
}
