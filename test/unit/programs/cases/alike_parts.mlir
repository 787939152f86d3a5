// On a GPU these share a launch, and the two of one shape their code, over several blocks each.
!a = tensor<3000xf32>
!b = tensor<7xf32>
tb.variable state @first : !a
tb.variable state @other : !b
tb.variable state @second : !a
func.func @update() {
  %first = tb.load @first : !a
  %x = tb.neg %first : !a
  tb.store @first, %x : !a
  %other = tb.load @other : !b
  %y = tb.neg %other : !b
  tb.store @other, %y : !b
  %second = tb.load @second : !a
  %z = tb.neg %second : !a
  tb.store @second, %z : !a
  return
}
