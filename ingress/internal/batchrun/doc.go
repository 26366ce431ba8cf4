// Package batchrun takes the Batch API's batches from their files to their results.
//
// One ingress at a time holds the claim on a batch. It checks the file, and then keeps a window of its lines in
// the queue as jobs. Three rules make each line end once, and be paid for once, whichever process dies:
//
//   - A line's job has an id that follows from the batch and the line, so sending it again finds the first job.
//   - The job's result is kept until the batch's record says that it has been copied to the output.
//   - That record names the ended lines and their output in one write, which only the claim's holder can make.
//
// The files follow a batch's life: runners.go claims it, validate.go checks it, feed.go sends its lines,
// collect.go and output.go copy their results, and finish.go ends it.
package batchrun
