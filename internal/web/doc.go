// Package web holds what Freshet's HTTP handlers share: serving the files that are compiled into its
// pages, and the types of a view's parameters.
package web
