// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Every layout of a plain product.
train.state parameter @lhs_mk : tensor<7x19xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_kn : tensor<19x37xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_nk : tensor<37x19xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @lhs_km : tensor<19x7xf32> = #train.uniform<-0.7, 0.7>
train.input @lhs_rk : tensor<?x19xf32>
train.state parameter @lhs_rk_scale : tensor<19xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @lhs_nk : tensor<37x19xf32> = #train.uniform<-0.7, 0.7>
train.input @rhs_rk : tensor<?x19xf32>
train.state parameter @rhs_rk_scale : tensor<19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %lhs_mk = train.read @lhs_mk : tensor<7x19xf32>
  %rhs_kn = train.read @rhs_kn : tensor<19x37xf32>
  %0 = train.matmul "mk,kn->mn" %lhs_mk, %rhs_kn
      : (tensor<7x19xf32>, tensor<19x37xf32>) -> tensor<7x37xf32>
  %rhs_nk = train.read @rhs_nk : tensor<37x19xf32>
  %1 = train.matmul "mk,nk->mn" %lhs_mk, %rhs_nk
      : (tensor<7x19xf32>, tensor<37x19xf32>) -> tensor<7x37xf32>
  %lhs_km = train.read @lhs_km : tensor<19x7xf32>
  %2 = train.matmul "km,kn->mn" %lhs_km, %rhs_kn
      : (tensor<19x7xf32>, tensor<19x37xf32>) -> tensor<7x37xf32>
  %3 = train.matmul "km,nk->nm" %lhs_km, %rhs_nk
      : (tensor<19x7xf32>, tensor<37x19xf32>) -> tensor<37x7xf32>
  %lhs_rk = train.read @lhs_rk : tensor<?x19xf32>
  %lhs_rk_scale = train.read @lhs_rk_scale : tensor<19xf32>
  %4 = train.broadcast %lhs_rk_scale to [1] : (tensor<19xf32>) -> tensor<?x19xf32>
  %5 = train.mul %lhs_rk, %4 : tensor<?x19xf32>
  %6 = train.matmul "rk,kn->rn" %5, %rhs_kn
      : (tensor<?x19xf32>, tensor<19x37xf32>) -> tensor<?x37xf32>
  %lhs_nk = train.read @lhs_nk : tensor<37x19xf32>
  %rhs_rk = train.read @rhs_rk : tensor<?x19xf32>
  %rhs_rk_scale = train.read @rhs_rk_scale : tensor<19xf32>
  %7 = train.broadcast %rhs_rk_scale to [1] : (tensor<19xf32>) -> tensor<?x19xf32>
  %8 = train.mul %rhs_rk, %7 : tensor<?x19xf32>
  %9 = train.matmul "nk,rk->rn" %lhs_nk, %8
      : (tensor<37x19xf32>, tensor<?x19xf32>) -> tensor<?x37xf32>
  %10 = train.sin %0 : tensor<7x37xf32>
  %11 = train.mean %10 over [0, 1] : (tensor<7x37xf32>) -> tensor<f32>
  %12 = train.sin %1 : tensor<7x37xf32>
  %13 = train.mean %12 over [0, 1] : (tensor<7x37xf32>) -> tensor<f32>
  %14 = train.add %11, %13 : tensor<f32>
  %15 = train.sin %2 : tensor<7x37xf32>
  %16 = train.mean %15 over [0, 1] : (tensor<7x37xf32>) -> tensor<f32>
  %17 = train.add %14, %16 : tensor<f32>
  %18 = train.sin %3 : tensor<37x7xf32>
  %19 = train.mean %18 over [0, 1] : (tensor<37x7xf32>) -> tensor<f32>
  %20 = train.add %17, %19 : tensor<f32>
  %21 = train.sin %6 : tensor<?x37xf32>
  %22 = train.mean %21 over [0, 1] : (tensor<?x37xf32>) -> tensor<f32>
  %23 = train.add %20, %22 : tensor<f32>
  %24 = train.sin %9 : tensor<?x37xf32>
  %25 = train.mean %24 over [0, 1] : (tensor<?x37xf32>) -> tensor<f32>
  %26 = train.add %23, %25 : tensor<f32>
  return %26 : tensor<f32>
}

// -----

// Vectors, outer products, elementwise products and scalars.
train.input @lhs_rk : tensor<?x7xf32>
train.state parameter @lhs_rk_scale : tensor<7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_k : tensor<7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @lhs_k : tensor<7xf32> = #train.uniform<-0.7, 0.7>
train.input @lhs_r : tensor<?xf32>
train.state parameter @lhs_r_scale : tensor<f32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_n : tensor<19xf32> = #train.uniform<-0.7, 0.7>
train.input @rhs_rk : tensor<?x7xf32>
train.state parameter @rhs_rk_scale : tensor<7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @lhs : tensor<f32> = #train.uniform<-0.7, 0.7>
train.input @rhs_r : tensor<?xf32>
train.state parameter @rhs_r_scale : tensor<f32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %lhs_rk = train.read @lhs_rk : tensor<?x7xf32>
  %lhs_rk_scale = train.read @lhs_rk_scale : tensor<7xf32>
  %0 = train.broadcast %lhs_rk_scale to [1] : (tensor<7xf32>) -> tensor<?x7xf32>
  %1 = train.mul %lhs_rk, %0 : tensor<?x7xf32>
  %rhs_k = train.read @rhs_k : tensor<7xf32>
  %2 = train.matmul "rk,k->r" %1, %rhs_k : (tensor<?x7xf32>, tensor<7xf32>) -> tensor<?xf32>
  %lhs_k = train.read @lhs_k : tensor<7xf32>
  %3 = train.matmul "k,k->" %lhs_k, %rhs_k : (tensor<7xf32>, tensor<7xf32>) -> tensor<f32>
  %lhs_r = train.read @lhs_r : tensor<?xf32>
  %lhs_r_scale = train.read @lhs_r_scale : tensor<f32>
  %4 = train.broadcast %lhs_r_scale to [] : (tensor<f32>) -> tensor<?xf32>
  %5 = train.mul %lhs_r, %4 : tensor<?xf32>
  %rhs_n = train.read @rhs_n : tensor<19xf32>
  %6 = train.matmul "r,n->rn" %5, %rhs_n : (tensor<?xf32>, tensor<19xf32>) -> tensor<?x19xf32>
  %rhs_rk = train.read @rhs_rk : tensor<?x7xf32>
  %rhs_rk_scale = train.read @rhs_rk_scale : tensor<7xf32>
  %7 = train.broadcast %rhs_rk_scale to [1] : (tensor<7xf32>) -> tensor<?x7xf32>
  %8 = train.mul %rhs_rk, %7 : tensor<?x7xf32>
  %9 = train.matmul "rk,rk->rk" %1, %8 : (tensor<?x7xf32>, tensor<?x7xf32>) -> tensor<?x7xf32>
  %10 = train.matmul "rk,rk->r" %1, %8 : (tensor<?x7xf32>, tensor<?x7xf32>) -> tensor<?xf32>
  %lhs = train.read @lhs : tensor<f32>
  %11 = train.matmul ",rk->rk" %lhs, %8 : (tensor<f32>, tensor<?x7xf32>) -> tensor<?x7xf32>
  %rhs_r = train.read @rhs_r : tensor<?xf32>
  %rhs_r_scale = train.read @rhs_r_scale : tensor<f32>
  %12 = train.broadcast %rhs_r_scale to [] : (tensor<f32>) -> tensor<?xf32>
  %13 = train.mul %rhs_r, %12 : tensor<?xf32>
  %14 = train.matmul "r,r->" %5, %13 : (tensor<?xf32>, tensor<?xf32>) -> tensor<f32>
  %15 = train.matmul "rk,rk->" %1, %8 : (tensor<?x7xf32>, tensor<?x7xf32>) -> tensor<f32>
  %16 = train.sin %2 : tensor<?xf32>
  %17 = train.mean %16 over [0] : (tensor<?xf32>) -> tensor<f32>
  %18 = train.sin %3 : tensor<f32>
  %19 = train.add %17, %18 : tensor<f32>
  %20 = train.sin %6 : tensor<?x19xf32>
  %21 = train.mean %20 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  %22 = train.add %19, %21 : tensor<f32>
  %23 = train.sin %9 : tensor<?x7xf32>
  %24 = train.mean %23 over [0, 1] : (tensor<?x7xf32>) -> tensor<f32>
  %25 = train.add %22, %24 : tensor<f32>
  %26 = train.sin %10 : tensor<?xf32>
  %27 = train.mean %26 over [0] : (tensor<?xf32>) -> tensor<f32>
  %28 = train.add %25, %27 : tensor<f32>
  %29 = train.sin %11 : tensor<?x7xf32>
  %30 = train.mean %29 over [0, 1] : (tensor<?x7xf32>) -> tensor<f32>
  %31 = train.add %28, %30 : tensor<f32>
  %32 = train.sin %14 : tensor<f32>
  %33 = train.add %31, %32 : tensor<f32>
  %34 = train.sin %15 : tensor<f32>
  %35 = train.add %33, %34 : tensor<f32>
  return %35 : tensor<f32>
}

// -----

// Sums over the rows.
train.input @lhs_rm : tensor<?x7xf32>
train.state parameter @lhs_rm_scale : tensor<7xf32> = #train.uniform<-0.7, 0.7>
train.input @rhs_rn : tensor<?x5xf32>
train.state parameter @rhs_rn_scale : tensor<5xf32> = #train.uniform<-0.7, 0.7>
train.input @lhs_rtm : tensor<?x3x7xf32>
train.state parameter @lhs_rtm_scale : tensor<3x7xf32> = #train.uniform<-0.7, 0.7>
train.input @rhs_rtn : tensor<?x3x5xf32>
train.state parameter @rhs_rtn_scale : tensor<3x5xf32> = #train.uniform<-0.7, 0.7>
train.input @rhs_r : tensor<?xf32>
train.state parameter @rhs_r_scale : tensor<f32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %lhs_rm = train.read @lhs_rm : tensor<?x7xf32>
  %lhs_rm_scale = train.read @lhs_rm_scale : tensor<7xf32>
  %0 = train.broadcast %lhs_rm_scale to [1] : (tensor<7xf32>) -> tensor<?x7xf32>
  %1 = train.mul %lhs_rm, %0 : tensor<?x7xf32>
  %rhs_rn = train.read @rhs_rn : tensor<?x5xf32>
  %rhs_rn_scale = train.read @rhs_rn_scale : tensor<5xf32>
  %2 = train.broadcast %rhs_rn_scale to [1] : (tensor<5xf32>) -> tensor<?x5xf32>
  %3 = train.mul %rhs_rn, %2 : tensor<?x5xf32>
  %4 = train.matmul "rm,rn->mn" %1, %3 : (tensor<?x7xf32>, tensor<?x5xf32>) -> tensor<7x5xf32>
  %lhs_rtm = train.read @lhs_rtm : tensor<?x3x7xf32>
  %lhs_rtm_scale = train.read @lhs_rtm_scale : tensor<3x7xf32>
  %5 = train.broadcast %lhs_rtm_scale to [1, 2] : (tensor<3x7xf32>) -> tensor<?x3x7xf32>
  %6 = train.mul %lhs_rtm, %5 : tensor<?x3x7xf32>
  %rhs_rtn = train.read @rhs_rtn : tensor<?x3x5xf32>
  %rhs_rtn_scale = train.read @rhs_rtn_scale : tensor<3x5xf32>
  %7 = train.broadcast %rhs_rtn_scale to [1, 2] : (tensor<3x5xf32>) -> tensor<?x3x5xf32>
  %8 = train.mul %rhs_rtn, %7 : tensor<?x3x5xf32>
  %9 = train.matmul "rtm,rtn->nm" %6, %8 : (tensor<?x3x7xf32>, tensor<?x3x5xf32>) -> tensor<5x7xf32>
  %10 = train.matmul "rtm,rtn->tmn" %6, %8
      : (tensor<?x3x7xf32>, tensor<?x3x5xf32>) -> tensor<3x7x5xf32>
  %rhs_r = train.read @rhs_r : tensor<?xf32>
  %rhs_r_scale = train.read @rhs_r_scale : tensor<f32>
  %11 = train.broadcast %rhs_r_scale to [] : (tensor<f32>) -> tensor<?xf32>
  %12 = train.mul %rhs_r, %11 : tensor<?xf32>
  %13 = train.matmul "rm,r->m" %1, %12 : (tensor<?x7xf32>, tensor<?xf32>) -> tensor<7xf32>
  %14 = train.sin %4 : tensor<7x5xf32>
  %15 = train.mean %14 over [0, 1] : (tensor<7x5xf32>) -> tensor<f32>
  %16 = train.sin %9 : tensor<5x7xf32>
  %17 = train.mean %16 over [0, 1] : (tensor<5x7xf32>) -> tensor<f32>
  %18 = train.add %15, %17 : tensor<f32>
  %19 = train.sin %10 : tensor<3x7x5xf32>
  %20 = train.mean %19 over [0, 1, 2] : (tensor<3x7x5xf32>) -> tensor<f32>
  %21 = train.add %18, %20 : tensor<f32>
  %22 = train.sin %13 : tensor<7xf32>
  %23 = train.mean %22 over [0] : (tensor<7xf32>) -> tensor<f32>
  %24 = train.add %21, %23 : tensor<f32>
  return %24 : tensor<f32>
}

// -----

// Batch axes in any place, and several axes of each kind.
train.input @lhs_rqhd : tensor<?x3x2x7xf32>
train.state parameter @lhs_rqhd_scale : tensor<3x2x7xf32> = #train.uniform<-0.7, 0.7>
train.input @rhs_rkhd : tensor<?x5x2x7xf32>
train.state parameter @rhs_rkhd_scale : tensor<5x2x7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_hdk : tensor<2x7x5xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_dkh : tensor<7x5x2xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_kd : tensor<5x7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_dh : tensor<7x2xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %lhs_rqhd = train.read @lhs_rqhd : tensor<?x3x2x7xf32>
  %lhs_rqhd_scale = train.read @lhs_rqhd_scale : tensor<3x2x7xf32>
  %0 = train.broadcast %lhs_rqhd_scale to [1, 2, 3] : (tensor<3x2x7xf32>) -> tensor<?x3x2x7xf32>
  %1 = train.mul %lhs_rqhd, %0 : tensor<?x3x2x7xf32>
  %rhs_rkhd = train.read @rhs_rkhd : tensor<?x5x2x7xf32>
  %rhs_rkhd_scale = train.read @rhs_rkhd_scale : tensor<5x2x7xf32>
  %2 = train.broadcast %rhs_rkhd_scale to [1, 2, 3] : (tensor<5x2x7xf32>) -> tensor<?x5x2x7xf32>
  %3 = train.mul %rhs_rkhd, %2 : tensor<?x5x2x7xf32>
  %4 = train.matmul "rqhd,rkhd->rhqk" %1, %3
      : (tensor<?x3x2x7xf32>, tensor<?x5x2x7xf32>) -> tensor<?x2x3x5xf32>
  %rhs_hdk = train.read @rhs_hdk : tensor<2x7x5xf32>
  %5 = train.matmul "rqhd,hdk->rkq" %1, %rhs_hdk
      : (tensor<?x3x2x7xf32>, tensor<2x7x5xf32>) -> tensor<?x5x3xf32>
  %rhs_dkh = train.read @rhs_dkh : tensor<7x5x2xf32>
  %6 = train.matmul "rqhd,dkh->rqk" %1, %rhs_dkh
      : (tensor<?x3x2x7xf32>, tensor<7x5x2xf32>) -> tensor<?x3x5xf32>
  %rhs_kd = train.read @rhs_kd : tensor<5x7xf32>
  %7 = train.matmul "rqhd,kd->rhkq" %1, %rhs_kd
      : (tensor<?x3x2x7xf32>, tensor<5x7xf32>) -> tensor<?x2x5x3xf32>
  %rhs_dh = train.read @rhs_dh : tensor<7x2xf32>
  %8 = train.matmul "rqhd,dh->rdq" %1, %rhs_dh
      : (tensor<?x3x2x7xf32>, tensor<7x2xf32>) -> tensor<?x7x3xf32>
  %9 = train.sin %4 : tensor<?x2x3x5xf32>
  %10 = train.mean %9 over [0, 1, 2, 3] : (tensor<?x2x3x5xf32>) -> tensor<f32>
  %11 = train.sin %5 : tensor<?x5x3xf32>
  %12 = train.mean %11 over [0, 1, 2] : (tensor<?x5x3xf32>) -> tensor<f32>
  %13 = train.add %10, %12 : tensor<f32>
  %14 = train.sin %6 : tensor<?x3x5xf32>
  %15 = train.mean %14 over [0, 1, 2] : (tensor<?x3x5xf32>) -> tensor<f32>
  %16 = train.add %13, %15 : tensor<f32>
  %17 = train.sin %7 : tensor<?x2x5x3xf32>
  %18 = train.mean %17 over [0, 1, 2, 3] : (tensor<?x2x5x3xf32>) -> tensor<f32>
  %19 = train.add %16, %18 : tensor<f32>
  %20 = train.sin %8 : tensor<?x7x3xf32>
  %21 = train.mean %20 over [0, 1, 2] : (tensor<?x7x3xf32>) -> tensor<f32>
  %22 = train.add %19, %21 : tensor<f32>
  return %22 : tensor<f32>
}

// -----

// Sizes of 1.
train.input @lhs_rk : tensor<?x1xf32>
train.state parameter @lhs_rk_scale : tensor<1xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_kn : tensor<1x1xf32> = #train.uniform<-0.7, 0.7>
train.input @lhs_rm : tensor<?x19xf32>
train.state parameter @lhs_rm_scale : tensor<19xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_mn : tensor<19x1xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @rhs_km : tensor<1x19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %lhs_rk = train.read @lhs_rk : tensor<?x1xf32>
  %lhs_rk_scale = train.read @lhs_rk_scale : tensor<1xf32>
  %0 = train.broadcast %lhs_rk_scale to [1] : (tensor<1xf32>) -> tensor<?x1xf32>
  %1 = train.mul %lhs_rk, %0 : tensor<?x1xf32>
  %rhs_kn = train.read @rhs_kn : tensor<1x1xf32>
  %2 = train.matmul "rk,kn->rn" %1, %rhs_kn : (tensor<?x1xf32>, tensor<1x1xf32>) -> tensor<?x1xf32>
  %lhs_rm = train.read @lhs_rm : tensor<?x19xf32>
  %lhs_rm_scale = train.read @lhs_rm_scale : tensor<19xf32>
  %3 = train.broadcast %lhs_rm_scale to [1] : (tensor<19xf32>) -> tensor<?x19xf32>
  %4 = train.mul %lhs_rm, %3 : tensor<?x19xf32>
  %rhs_mn = train.read @rhs_mn : tensor<19x1xf32>
  %5 = train.matmul "rm,mn->rn" %4, %rhs_mn
      : (tensor<?x19xf32>, tensor<19x1xf32>) -> tensor<?x1xf32>
  %rhs_km = train.read @rhs_km : tensor<1x19xf32>
  %6 = train.matmul "rk,km->rm" %1, %rhs_km
      : (tensor<?x1xf32>, tensor<1x19xf32>) -> tensor<?x19xf32>
  %7 = train.sin %2 : tensor<?x1xf32>
  %8 = train.mean %7 over [0, 1] : (tensor<?x1xf32>) -> tensor<f32>
  %9 = train.sin %5 : tensor<?x1xf32>
  %10 = train.mean %9 over [0, 1] : (tensor<?x1xf32>) -> tensor<f32>
  %11 = train.add %8, %10 : tensor<f32>
  %12 = train.sin %6 : tensor<?x19xf32>
  %13 = train.mean %12 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  %14 = train.add %11, %13 : tensor<f32>
  return %14 : tensor<f32>
}

// -----

// Operands that are transposed, sliced or broadcast, or one and the same; addends of each kind.
train.input @x : tensor<?x7x7xf32>
train.state parameter @x_scale : tensor<7x7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<7x9xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @b : tensor<7xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x7xf32>
  %x_scale = train.read @x_scale : tensor<7x7xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<7x7xf32>) -> tensor<?x7x7xf32>
  %1 = train.mul %x, %0 : tensor<?x7x7xf32>
  %w = train.read @w : tensor<7x9xf32>
  %b = train.read @b : tensor<7xf32>
  %2 = train.slice %w axis 1 from 1 to 8 : (tensor<7x9xf32>) -> tensor<7x7xf32>
  %3 = train.transpose %1 [0, 2, 1] : (tensor<?x7x7xf32>) -> tensor<?x7x7xf32>
  %4 = train.matmul "rik,kj->rij" %3, %2 plus %1
      : (tensor<?x7x7xf32>, tensor<7x7xf32>, tensor<?x7x7xf32>) -> tensor<?x7x7xf32>
  %5 = train.broadcast %b to [2] : (tensor<7xf32>) -> tensor<?x7x7xf32>
  %6 = train.matmul "rik,rjk->rij" %4, %4 plus %5
      : (tensor<?x7x7xf32>, tensor<?x7x7xf32>, tensor<?x7x7xf32>) -> tensor<?x7x7xf32>
  %7 = train.broadcast %b to [1] : (tensor<7xf32>) -> tensor<?x7x7xf32>
  %8 = train.broadcast %b to [1] : (tensor<7xf32>) -> tensor<7x7xf32>
  %9 = train.broadcast %b to [1] : (tensor<7xf32>) -> tensor<?x7x7xf32>
  %10 = train.matmul "rik,kj->rij" %7, %8 plus %9
      : (tensor<?x7x7xf32>, tensor<7x7xf32>, tensor<?x7x7xf32>) -> tensor<?x7x7xf32>
  %11 = train.transpose %2 [1, 0] : (tensor<7x7xf32>) -> tensor<7x7xf32>
  %12 = train.transpose %6 [0, 2, 1] : (tensor<?x7x7xf32>) -> tensor<?x7x7xf32>
  %13 = train.matmul "rik,kj->rij" %1, %11 plus %12
      : (tensor<?x7x7xf32>, tensor<7x7xf32>, tensor<?x7x7xf32>) -> tensor<?x7x7xf32>
  %14 = train.sin %6 : tensor<?x7x7xf32>
  %15 = train.add %14, %10 : tensor<?x7x7xf32>
  %16 = train.sin %15 : tensor<?x7x7xf32>
  %17 = train.add %16, %13 : tensor<?x7x7xf32>
  %18 = train.sin %17 : tensor<?x7x7xf32>
  %19 = train.mean %18 over [0, 1, 2] : (tensor<?x7x7xf32>) -> tensor<f32>
  return %19 : tensor<f32>
}
