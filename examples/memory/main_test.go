package main

func Example() {
	main()
	// Output:
	// put  job 1: [{email 1 4}]
	// put  job 2: [{video 1 90} {email 1 4}]
	// put  job 3: [{video 1 90} {email 2 10}]
	// put  job 3: [{video 1 90} {email 2 10}]
	// put  job 2: [{email 2 10} {video 1 5}]
	// done job 2: [{email 2 10}]
}
