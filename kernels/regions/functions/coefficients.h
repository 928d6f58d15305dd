// Minimax polynomials, and the digits of 2/π. fit.py writes this file.
#pragma once

#include "kernels/regions/functions/polynomial.h"

namespace jax_linalg::JL_ISA::elementary {

// (eˣ - 1 - x) / x². It adds an error of 0.11 ε or 0.083 ε.
template <class Real>
JL_INLINE Real ExpTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 4.9999997e-01f, 1.6666546e-01f, 4.1667435e-02f, 8.366259e-03f,
                      1.3870646e-03f);
  else
    return Polynomial(x, 5.000000000000006e-01, 1.6666666666666646e-01, 4.166666666657612e-02,
                      8.333333333361857e-03, 1.3888888931455634e-03, 1.98412697668762e-04,
                      2.4801505523005847e-05, 2.755737220357419e-06, 2.762592506610308e-07,
                      2.506325798860403e-08);
}

// (2ˣ - 1) / x. It adds an error of 0.025 ε or 0.018 ε.
template <class Real>
JL_INLINE Real Exp2Slope(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 6.931472e-01f, 2.4022648e-01f, 5.5503596e-02f, 9.618499e-03f,
                      1.339097e-03f, 1.532931e-04f);
  else
    return Polynomial(x, 6.931471805599453e-01, 2.4022650695910108e-01, 5.550410866482172e-02,
                      9.618129107601599e-03, 1.3333558146546528e-03, 1.5403530449045099e-04,
                      1.5252733633679076e-05, 1.3215438831371654e-06, 1.0178160186261596e-07,
                      7.073233794751574e-09, 4.4388403747385217e-10);
}

// (log(1 + x) - x) / x². It adds an error of 0.035 ε.
template <class Real>
JL_INLINE Real LogTail(Real x) {
  return Polynomial(x, -4.9999988e-01f, 3.3333325e-01f, -2.5001603e-01f, 2.0002007e-01f,
                    -1.6608667e-01f, 1.4180936e-01f, -1.3245289e-01f, 1.2910962e-01f,
                    -7.624563e-02f);
}

// (2 artanh ½ r - r) / r³ for x = r². It adds an error of 0.0055 ε.
template <class Real>
JL_INLINE Real ArtanhTail(Real x) {
  return Polynomial(x, 8.333333333333418e-02, 1.2499999999817728e-02, 2.232142870469752e-03,
                    4.3402731650809574e-04, 8.878692841133094e-05, 1.8693945192687805e-05,
                    4.515292639419861e-06);
}

// (2 artanh ½ r - r - r³ / 12) / r⁵ for x = r². It adds an error of 7.1e-05 ε or 5e-05 ε.
template <class Real>
JL_INLINE Real ArtanhSecondTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 1.2500048e-02f, 2.2302417e-03f, 4.5741245e-04f);
  else
    return Polynomial(x, 1.2500000000000707e-02, 2.232142857038811e-03, 4.3402778360248707e-04,
                      8.877824374626016e-05, 1.8782665553304242e-05, 4.04564288764402e-06,
                      1.006840211744045e-06);
}

// 1 / ∛x. It adds an error of 3.2e+02 ε or 4e+09 ε.
template <class Real>
JL_INLINE Real RoughInverseCubeRoot(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 1.8743951e+00f, -1.8612995e+00f, 1.560469e+00f, -7.018135e-01f,
                      1.2822524e-01f);
  else
    return Polynomial(x, 2.1098428422762714e+00, -3.1507078753796836e+00, 4.4358965984682595e+00,
                      -4.039547087906941e+00, 2.251499791594962e+00, -7.001146435759078e-01,
                      9.313113652779112e-02);
}

// (sin r - r) / r³ for x = r². It adds an error of 0.038 ε or 0.021 ε.
template <class Real>
JL_INLINE Real SineTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, -1.6666654e-01f, 8.332095e-03f, -1.950554e-04f);
  else
    return Polynomial(x, -1.666666666666662e-01, 8.333333333319754e-03, -1.9841269827672794e-04,
                      2.7557312948880805e-06, -2.505064143220736e-08, 1.5890015587451102e-10);
}

// (cos r - 1) / r² for x = r². It adds an error of 0.0013 ε or 0.00034 ε.
template <class Real>
JL_INLINE Real CosineTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, -5.0e-01f, 4.166664e-02f, -1.388713e-03f, 2.441208e-05f);
  else
    return Polynomial(x, -5.0e-01, 4.1666666666666574e-02, -1.3888888888869775e-03,
                      2.480158728678669e-05, -2.7557313579031855e-07, 2.087561884617477e-09,
                      -1.1354274933375094e-11);
}

// (tan r - r) / r³ for x = r². It adds an error of 0.015 ε or 0.0077 ε.
template <class Real>
JL_INLINE Real TangentTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 3.3333355e-01f, 1.3332468e-01f, 5.4082677e-02f, 2.1162005e-02f,
                      1.1152945e-02f, -3.183905e-04f, 4.5799306e-03f);
  else
    return Polynomial(x, 3.333333333333342e-01, 1.3333333333319403e-01, 5.3968253976078885e-02,
                      2.186948831369343e-02, 8.86323928780412e-03, 3.5920868214815594e-03,
                      1.4561440867631138e-03, 5.883792909610954e-04, 2.454593416875835e-04,
                      7.92414599141156e-05, 7.499220696902727e-05, -3.534961551033165e-05,
                      5.6655130166304864e-05, -2.8201362240744074e-05, 1.0663243781619841e-05);
}

// (arcsin r - r) / r³ for x = r². It adds an error of 0.041 ε or 0.067 ε.
template <class Real>
JL_INLINE Real ArcsineTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 1.6666752e-01f, 7.4953094e-02f, 4.546915e-02f, 2.4184778e-02f,
                      4.2158306e-02f);
  else
    return Polynomial(x, 1.6666666666665408e-01, 7.500000000337101e-02, 4.4642856828272036e-02,
                      3.038195913888108e-02, 2.2371758011490876e-02, 1.7359705271121063e-02,
                      1.3885231074876265e-02, 1.2169237121489018e-02, 6.52787699914847e-03,
                      1.952850714623802e-02, -1.622459716215975e-02, 3.191248549587262e-02);
}

// (arctan r - r) / r³ for x = r². It adds an error of 0.045 ε or 0.018 ε.
template <class Real>
JL_INLINE Real ArctangentTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, -3.3333233e-01f, 1.9994181e-01f, -1.4174502e-01f, 1.01577096e-01f,
                      -5.1289503e-02f);
  else
    return Polynomial(x, -3.333333333333298e-01, 1.999999999990312e-01, -1.428571427638715e-01,
                      1.1111110659694792e-01, -9.09089624617764e-02, 7.692073934178302e-02,
                      -6.663810826488129e-02, 5.8583002567645336e-02, -5.1220114272490715e-02,
                      4.186519295091682e-02, -2.7435177964946347e-02, 1.0116999834506838e-02);
}

// (sinh r - r) / r³ for x = r². It adds an error of 0.00039 ε or 0.0012 ε.
template <class Real>
JL_INLINE Real SinhTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 1.6666667e-01f, 8.333175e-03f, 1.9974116e-04f);
  else
    return Polynomial(x, 1.6666666666666677e-01, 8.333333333321402e-03, 1.984126988675275e-04,
                      2.75572435310435e-06, 2.5109289534875812e-08);
}

// (cosh r - 1) / r² for x = r². It adds an error of 0.00081 ε or 0.015 ε.
template <class Real>
JL_INLINE Real CoshTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 5.0e-01f, 4.166646e-02f, 1.3935431e-03f);
  else
    return Polynomial(x, 5.000000000000012e-01, 4.166666666651916e-02, 1.3888888946153232e-03,
                      2.4801490745248856e-05, 2.7631019319708294e-07);
}

// (tanh r - r) / r³ for x = r². It adds an error of 0.47 ε or 0.019 ε.
template <class Real>
JL_INLINE Real TanhTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, -3.333127e-01f, 1.311044e-01f);
  else
    return Polynomial(x, -3.333333333333248e-01, 1.3333333332781747e-01, -5.396825277815359e-02,
                      2.1869370409038056e-02, -8.857298138722084e-03, 3.4447030489088296e-03);
}

// erf(r) / r - 1 for x = r². It adds an error of 0.34 ε or 0.061 ε.
template <class Real>
JL_INLINE Real ErfExcess(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 1.2837912e-01f, -3.7612325e-01f, 1.1280175e-01f, -2.6711227e-02f,
                      4.917484e-03f, -5.6312163e-04f);
  else
    return Polynomial(x, 1.2837916709551256e-01, -3.7612638903183343e-01, 1.1283791670936892e-01,
                      -2.6866170641938008e-02, 5.223977596453272e-03, -8.548325465815576e-04,
                      1.2055279745896921e-04, -1.4924447708596333e-05, 1.6443885153334265e-06,
                      -1.618161683508221e-07, 1.3604948603913001e-08, -7.583128342866434e-10);
}

// ∜erfc x. It adds an error of 0.42 ε or 0.029 ε.
template <class Real>
JL_INLINE Real FourthRootOfErfc(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x - Real(1), 6.2976956e-01f, -4.154904e-01f, 4.395346e-03f, 5.0440997e-02f,
                      -2.8432824e-03f, -6.576306e-03f, 2.0178768e-03f, -1.9188135e-04f);
  else
    return Polynomial(x - Real(1.5), 4.2907522645363616e-01, -3.7638487465106246e-01,
                      6.932998074409588e-02, 3.295383740837778e-02, -1.2495818307353771e-02,
                      -1.6049134734877296e-03, 1.2489422950512576e-03, -2.6722587805396916e-05,
                      -7.434491126454037e-05, 8.353305108581605e-06, 2.779879008895152e-06,
                      -5.169128361532429e-07, -8.50262895963176e-08, 2.3213888959731977e-08,
                      2.42015485935426e-09, -1.0206131011644856e-09, -4.483562890795633e-11,
                      5.495729022677749e-11, -9.594498258507483e-12, 7.534531972906375e-13,
                      -2.3539121459501134e-14);
}

// ((1 + 2 a) exp(a²) erfc a - 1) / x for x = a / (a + 3). It adds an error of 0.03 ε or 0.1 ε.
template <class Real>
JL_INLINE Real ErfcSlope(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x - Real(0.375), 7.503372e-01f, -2.4201e+00f, 4.302911e+00f, -5.090073e+00f,
                      3.8573203e+00f, -1.301215e+00f, -6.248664e-01f, 7.50983e-01f, 4.8964843e-02f,
                      -2.7820283e-01f);
  else
    return Polynomial(x - Real(0.4375), 6.147040607496943e-01, -1.9382209112671376e+00,
                      3.435625100787412e+00, -4.179224486661872e+00, 3.4203940645952784e+00,
                      -1.4739004693898359e+00, -2.9358318569459e-01, 7.402470806478108e-01,
                      -1.3954207839196867e-01, -3.204941193432379e-01, 1.2091980375177669e-01,
                      1.6730087560713078e-01, -6.642770853123042e-02, -1.0715080344030671e-01,
                      2.4399066479903603e-02, 7.60438025565574e-02, 4.1460753610674415e-03,
                      -5.36851651682908e-02, -1.800468627038445e-02, 3.4883255642438056e-02,
                      1.3462494290424867e-02, -1.654944742630196e-02);
}

// (erf⁻¹(y) / y - √π / 2) / x - ¼ for x = -log(1 - y²). It adds an error of 0.051 ε or 0.087 ε.
template <class Real>
JL_INLINE Real CentralInverseErf(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x - Real(3), -4.228303e-03f, -1.3804284e-03f, -1.45259e-03f, 2.0546283e-04f,
                      -3.444172e-06f, -3.0867025e-06f, 4.3686765e-07f, 3.5795933e-09f,
                      -7.3178716e-09f, 6.3032546e-10f);
  else
    return Polynomial(x - Real(3), -4.2283063293093595e-03, -1.3804298348440657e-03,
                      -1.4525684620540812e-03, 2.054622283810645e-04, -3.466967988614849e-06,
                      -3.0831515484863167e-06, 4.4504981642214153e-07, 1.6452009157393614e-09,
                      -8.44464167202978e-09, 9.92489127876391e-10, 3.9435737981531975e-11,
                      -2.3621140253917972e-11, 2.0976457440873e-12, 2.006461088424021e-13,
                      -6.484069786527585e-14, 3.93119343350032e-15, 8.054410254705789e-16,
                      -1.7229921912322033e-16, 3.026209248973755e-18, 2.9094463253807877e-18,
                      -2.79419679366505e-19, -2.0972037822468374e-20, 3.394760696471065e-21);
}

// erf⁻¹(y) / y - x for x² = -log(1 - y²). It adds an error of 0.068 ε or 0.07 ε.
template <class Real>
JL_INLINE Real OuterInverseErf(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x - Real(3.25), -1.661144e-01f, 5.2587087e-03f, 5.3718984e-03f,
                      -3.7448641e-03f, 2.480507e-03f, -1.7292696e-03f, 9.972382e-04f,
                      -2.593021e-04f, -5.0426846e-05f);
  else
    return Polynomial(x - Real(4.25), -1.5777657633187064e-01, 9.978277161255478e-03,
                      7.127499726670779e-04, -6.078940274563562e-04, 2.1217671310015107e-04,
                      -6.44197508420104e-05, 2.1980129782239293e-05, -1.019766445274464e-05,
                      5.807260814934238e-06, -3.2111294667199446e-06, 1.4901953417746215e-06,
                      -5.152586777488321e-07, 9.325524275806646e-08, 2.560984728659311e-08,
                      -3.010090366238427e-08, 1.3439708025186557e-08, -3.1006751523803464e-09,
                      -1.912120180149872e-10, 4.816281711330538e-10, -1.8591652913200267e-10,
                      2.6319462348034946e-11, 2.1133726311128573e-12, -2.0153076913895633e-12,
                      1.7596209846472147e-12, -6.817903009895762e-13, -5.513260372885705e-14,
                      7.253451936055795e-14, -4.369569755667394e-15, -1.7564827108759924e-15);
}

// log Γ(1 + x) / (x (x - 1)) - ½. It adds an error of 0.035 ε or 0.034 ε.
template <class Real>
JL_INLINE Real LogGammaExcess(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x - Real(0.5), -1.6871048e-02f, -1.4595991e-01f, 6.291111e-02f,
                      -3.1307567e-02f, 1.6807172e-02f, -9.441702e-03f, 5.3312476e-03f,
                      -3.090297e-03f, 2.4371236e-03f, -1.5698175e-03f);
  else
    return Polynomial(x - Real(0.5), -1.687104945901911e-02, -1.4595989591430594e-01,
                      6.291140107456401e-02, -3.130848750105287e-02, 1.6797098631331494e-02,
                      -9.425622444836275e-03, 5.4464578360445505e-03, -3.212074220776506e-03,
                      1.9229163948796429e-03, -1.1644113701163104e-03, 7.115178238419305e-04,
                      -4.380352628991795e-04, 2.713251526552665e-04, -1.6857103782026884e-04,
                      1.0529047295392199e-04, -6.794046510895508e-05, 4.324859509404373e-05,
                      -2.148085285964155e-05, 1.2768582976999618e-05, -1.853396753451206e-05,
                      1.2474975471583975e-05);
}

// (log Γ(a) - (a - ½) (log a - 1) - ½ (log 2π - 1)) a for x = 1 / a². It adds an error of 0.077 ε
// or 0.019 ε.
template <class Real>
JL_INLINE Real StirlingTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 8.33318e-02f, -2.7068572e-03f);
  else
    return Polynomial(x, 8.333333333332063e-02, -2.777777772105555e-03, 7.936498753960858e-04,
                      -5.951631354258195e-04, 8.382295449005517e-04, -1.8162094246144344e-03,
                      4.570846952518806e-03, -7.937324233753837e-03);
}

// sin(π r) / (π r) for x = r². It adds an error of 0.053 ε or 0.0015 ε.
template <class Real>
JL_INLINE Real Sinc(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 1.0e+00f, -1.6449333e+00f, 8.1171584e-01f, -1.9044311e-01f, 2.471536e-02f);
  else
    return Polynomial(x, 1.0e+00, -1.6449340668482264e+00, 8.117424252833462e-01,
                      -1.9075182412167535e-01, 2.614784780794348e-02, -2.346080913299631e-03,
                      1.4842791662440138e-04, -6.972267445166543e-06, 2.451834352805852e-07);
}

// ψ(1 + x) / (1 + x - the root of ψ) - 1. It adds an error of 0.19 ε or 0.064 ε.
template <class Real>
JL_INLINE Real DigammaExcess(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x - Real(0.5), -4.8944104e-02f, -4.2362747e-01f, 2.4053848e-01f,
                      -1.4840032e-01f, 9.5116094e-02f, -6.2036123e-02f, 3.936906e-02f,
                      -2.5889682e-02f, 2.3911204e-02f, -1.6194101e-02f);
  else
    return Polynomial(x - Real(0.5), -4.894412396816711e-02, -4.236274212814606e-01,
                      2.405424842407745e-01, -1.4840492305388875e-01, 9.498872445492183e-02,
                      -6.1922133274746674e-02, 4.0760833812908515e-02, -2.6975796690323513e-02,
                      1.7907252434701447e-02, -1.1908219427282256e-02, 7.9269446380277e-03,
                      -5.2799462501445125e-03, 3.5190069939789854e-03, -2.3454203311192167e-03,
                      1.5566262308874112e-03, -1.0368462386579965e-03, 7.233511668613995e-04,
                      -4.8471332743139933e-04, 2.271782537777931e-04, -1.470130986931084e-04,
                      2.597344681300447e-04, -1.7653303368362516e-04);
}

// (ψ(a) - log a + 1 / (2 a)) a² for x = 1 / a². It adds an error of 0.04 ε or 0.061 ε.
template <class Real>
JL_INLINE Real DigammaTail(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, -8.333239e-02f, 8.300086e-03f, -3.5611826e-03f, 1.8283651e-03f);
  else
    return Polynomial(x, -8.333333333328398e-02, 8.333333314387048e-03, -3.968251289671221e-03,
                      4.1664673400939566e-03, -7.566592753442205e-03, 2.0806385812583386e-02,
                      -7.682052709587316e-02, 3.2894321867402737e-01, -1.4043500194733336e+00,
                      5.300149008882055e+00, -1.6217543679531634e+01, 3.748700465905163e+01,
                      -6.053008046358493e+01, 6.036572448640371e+01, -2.7858883316121187e+01);
}

// π r cot(π r) / (¼ - r²) for x = r². It adds an error of 0.14 ε or 0.05 ε.
template <class Real>
JL_INLINE Real CotangentFactor(Real x) {
  if constexpr (kIsSingle<Real>)
    return Polynomial(x, 4.0e+00f, 2.8405118e+00f, 2.704696e+00f, 2.646392e+00f, 2.9926279e+00f,
                      8.9666754e-01f, 7.02549e+00f);
  else
    return Polynomial(x, 4.0e+00, 2.8405274652141386e+00, 2.7035239911854747e+00,
                      2.6753514665683267e+00, 2.668787165991081e+00, 2.667186262527427e+00,
                      2.666923516409966e+00, 2.6646327356874386e+00, 2.690380232086336e+00,
                      2.4733558396926734e+00, 3.7883727574553263e+00, -1.8976559870867704e+00,
                      1.5216472389806857e+01, -1.8846250503488083e+01, 2.1447667237753933e+01);
}

template <int64_t... kWord>
struct Words {};

// In words of 21 bits, and of 50.
using SingleTwoOverPi = Words<0x145f30, 0xdb939, 0x20a94, 0x1fc275, 0xfa3ea, 0xd3770, 0x6db14,
                              0x15993c, 0x87208, 0x7f945>;
using DoubleTwoOverPi =
    Words<0x28be60db93910, 0x1529fc2757d1f, 0x14d377036d8a5, 0x1993c439041fe, 0x1458eaf7aef15,
          0x21b7246e3a424, 0x374b801924bba, 0x209d1921cfe1d, 0x3ac72c4a69cfb, 0x288235f52ebb4,
          0x1213a671c09ad, 0x5f7e413991d6, 0xe60d4ce7d272, 0x45f8bbdf9283, 0x2c7fe25fff781,
          0x1980fef2f118b, 0x16829b47db4d9, 0x3ecf27cb09b74, 0x3d18fd9a797fa, 0x22d7527bac7eb,
          0x397c5ecf41ce7, 0x378a5292ea6bf, 0x2d7ec47e35742>;

}  // namespace jax_linalg::JL_ISA::elementary
