// A matrix product by hand. Check it, and find its fastest variant, with:
//
//   tessera conform gemm m=1..9 n=1..9 k=1,33 dtype=f16,f32 --kernel own_gemm.cl --all-variants
//   tessera tune gemm m=256 n=256 k=256 --kernel own_gemm.cl

#pragma tessera tune ROWS = 1, 2, 4
#pragma tessera global n, (m + ROWS - 1) / ROWS

kernel void product(global const T* a, global const T* b, global T* dst, int m, int n, int k,
                    int a_stride0, float alpha) {
  const int column = get_global_id(0);
  const int first = get_global_id(1) * ROWS;
  float sums[ROWS] = {0};
  for (int i = 0; i < k; ++i) {
    const float right = LOAD(b, i * n + column);
    for (int r = 0; r < ROWS; ++r) sums[r] += LOAD(a, min(first + r, m - 1) * a_stride0 + i) * right;
  }
  for (int r = 0; r < ROWS && first + r < m; ++r)
    STORE(dst, (first + r) * n + column, alpha * sums[r]);
}
