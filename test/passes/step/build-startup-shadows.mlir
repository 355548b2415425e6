// RUN: dtc-opt %s --dtc-build-startup | FileCheck %s

train.state optimizer @"drawn:early" like @drawn : tensor<2xf32> = @drawn
train.state parameter @drawn : tensor<2xf32> = #train.normal<1.0>
train.state parameter @given : tensor<2xf32> = #train.loaded
train.state optimizer @"given:narrow" like @given : tensor<2xbf16> = @given

// CHECK-LABEL: func.func @startup()
// CHECK:         %[[GIVEN:.*]] = train.read @given
// CHECK:         %[[NARROW:.*]] = train.cast %[[GIVEN]]
// CHECK:         train.commit
// CHECK-NEXT:      @drawn = %[[DRAWN:[a-z0-9_]+]]
// CHECK-NEXT:      @"drawn:early" = %[[DRAWN]]
// CHECK-NEXT:      @"given:narrow" = %[[NARROW]]
