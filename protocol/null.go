package protocol

// NonZero returns a pointer to v, or nil, which is null on the wire, if v is zero.
func NonZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// OrZero returns what p points to, or the zero value if p is nil.
func OrZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// Sum adds up the figures that are known. It is nil if none is.
func Sum[T int64 | float64](figures ...*T) *T {
	var sum *T
	for _, figure := range figures {
		if figure != nil {
			sum = new(OrZero(sum) + *figure)
		}
	}
	return sum
}
