package main

func Example() {
	main()
	// Output:
	// []
	// [{red 2}]
	// [{blue 3} {red 2}]
	// [{red 6} {blue 3}]
}
