// Each operator's suite. The definitions are in the file named after the operator's family.

#ifndef TESSERA_CONFORMANCE_SUITES_FAMILIES_H_
#define TESSERA_CONFORMANCE_SUITES_FAMILIES_H_

#include "conformance/suites/builder.h"

namespace tessera::conformance {

void AddGemmCases(SuiteBuilder& suite);
void AddQuantizedGemmCases(SuiteBuilder& suite);
void AddMatMulCases(SuiteBuilder& suite);
void AddFullyConnectedCases(SuiteBuilder& suite);
void AddOutputStageCases(SuiteBuilder& suite);
void AddPackLhsCases(SuiteBuilder& suite);
void AddPackRhsCases(SuiteBuilder& suite);
void AddConv2dCases(SuiteBuilder& suite);
void AddDepthwiseConv2dCases(SuiteBuilder& suite);
void AddTransposedConv2dCases(SuiteBuilder& suite);
void AddConv3dCases(SuiteBuilder& suite);
void AddWinogradInputCases(SuiteBuilder& suite);
void AddWinogradFilterCases(SuiteBuilder& suite);
void AddWinogradOutputCases(SuiteBuilder& suite);
void AddFft1dCases(SuiteBuilder& suite);
void AddFft2dCases(SuiteBuilder& suite);
void AddUnaryCases(SuiteBuilder& suite);
void AddBinaryCases(SuiteBuilder& suite);
void AddRelationCases(SuiteBuilder& suite);
void AddWhereCases(SuiteBuilder& suite);
void AddComplexMultiplyCases(SuiteBuilder& suite);
void AddTypeCastCases(SuiteBuilder& suite);
void AddQuantizeCases(SuiteBuilder& suite);
void AddDequantizeCases(SuiteBuilder& suite);

// The parts of conv2d's suite that force the methods built on these families.
void AddWinogradConv2dCases(SuiteBuilder& suite);
void AddFftConv2dCases(SuiteBuilder& suite);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_FAMILIES_H_
