; How a launch reaches the pool's threads. None of it needs the GIL, for which they would queue one by one.
; It is part of every kernel's module, so that a first launch on several cores compiles nothing more.

; A thread's mailbox. Both of its locks are held while it is idle.
; The fields are: wake, done, busy, status, the function, and its three arguments.
%mailbox = type { ptr, ptr, i64, i32, ptr, ptr, ptr, ptr }

declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)

; All that a thread of the pool ever does.
define void @pool.serve(ptr %box) noinline nounwind optnone {
entry:
  %m = load %mailbox, ptr %box
  %wake = extractvalue %mailbox %m, 0
  br label %idle
idle:
  call i32 @PyThread_acquire_lock_timed(ptr %wake, i64 -1, i32 0)
  call void @pool.attend(ptr %box)
  br label %idle
}

define internal void @pool.attend(ptr %box) noinline nounwind optnone {
  %m = load %mailbox, ptr %box
  %done = extractvalue %mailbox %m, 1
  %function = extractvalue %mailbox %m, 4
  %share = extractvalue %mailbox %m, 5
  %fixed = extractvalue %mailbox %m, 6
  %arguments = extractvalue %mailbox %m, 7
  %status = call i32 %function(ptr %share, ptr %fixed, ptr %arguments)
  %result = getelementptr %mailbox, ptr %box, i64 0, i32 3
  store i32 %status, ptr %result
  call void @PyThread_release_lock(ptr %done)
  ret void
}

; Wakes a thread for each worker from %first on, which has the mailbox of its own number less %first.
; With a %first of 1, the caller is worker 0, and the launch has ended when this returns its status.
define i32 @pool.start(ptr %boxes, i64 %first, i64 %count, ptr %shares, i64 %share_bytes, ptr %fixed,
                  ptr %arguments, i64 %argument_bytes) noinline nounwind optnone {
entry:
  %helpers = sub i64 %count, %first
  br label %post
post:
  %n = phi i64 [ 0, %entry ], [ %next, %post ]
  %worker = add i64 %n, %first
  %share.offset = mul i64 %worker, %share_bytes
  %share = getelementptr i8, ptr %shares, i64 %share.offset
  %own.offset = mul i64 %worker, %argument_bytes
  %own = getelementptr i8, ptr %arguments, i64 %own.offset
  %box = getelementptr %mailbox, ptr %boxes, i64 %n
  %m = load %mailbox, ptr %box
  %m.2 = insertvalue %mailbox %m, i64 1, 2
  %m.4 = insertvalue %mailbox %m.2, ptr @launch, 4
  %m.5 = insertvalue %mailbox %m.4, ptr %share, 5
  %m.6 = insertvalue %mailbox %m.5, ptr %fixed, 6
  %m.7 = insertvalue %mailbox %m.6, ptr %own, 7
  store %mailbox %m.7, ptr %box
  %wake = extractvalue %mailbox %m, 0
  call void @PyThread_release_lock(ptr %wake)
  %next = add i64 %n, 1
  %more = icmp slt i64 %next, %helpers
  br i1 %more, label %post, label %posted
posted:
  %leads = icmp ne i64 %first, 0
  br i1 %leads, label %lead, label %leave
leave:
  ret i32 0
lead:
  %ours = call i32 @launch(ptr %shares, ptr %fixed, ptr %arguments)
  br label %look
look:
  ; A thread that has not woken yet may have no core to wake on, so its share is taken back.
  %k = phi i64 [ 0, %lead ], [ %k.next, %looked ]
  %other = getelementptr %mailbox, ptr %boxes, i64 %k
  %its.wake = load ptr, ptr %other
  %taken = call i32 @PyThread_acquire_lock_timed(ptr %its.wake, i64 0, i32 0)
  %sleeps = icmp eq i32 %taken, 1
  br i1 %sleeps, label %stand.in, label %looked
stand.in:
  call void @pool.attend(ptr %other)
  br label %looked
looked:
  %k.next = add i64 %k, 1
  %others = icmp slt i64 %k.next, %helpers
  br i1 %others, label %look, label %end
end:
  %theirs = call i32 @pool.join(ptr %boxes, i64 %helpers, i64 -1)
  %status = or i32 %ours, %theirs
  ret i32 %status
}

; The threads' statuses, or -1 if the time ran out or a signal came. With a time of -1 neither ends the wait.
; It may be called again, and whether or not they were started.
define i32 @pool.join(ptr %boxes, i64 %helpers, i64 %microseconds) noinline nounwind optnone {
entry:
  %is.timed = icmp sge i64 %microseconds, 0
  %hears = zext i1 %is.timed to i32
  br label %look
look:
  %n = phi i64 [ 0, %entry ], [ %next, %ended ]
  %before = phi i32 [ 0, %entry ], [ %all, %ended ]
  %box = getelementptr %mailbox, ptr %boxes, i64 %n
  %busy.at = getelementptr %mailbox, ptr %box, i64 0, i32 2
  %busy = load i64, ptr %busy.at
  %is.busy = icmp ne i64 %busy, 0
  br i1 %is.busy, label %wait, label %ended
wait:
  %done.at = getelementptr %mailbox, ptr %box, i64 0, i32 1
  %done = load ptr, ptr %done.at
  %taken = call i32 @PyThread_acquire_lock_timed(ptr %done, i64 %microseconds, i32 %hears)
  %is.done = icmp eq i32 %taken, 1
  br i1 %is.done, label %ended, label %pending
pending:
  ret i32 -1
ended:
  store i64 0, ptr %busy.at
  %status.at = getelementptr %mailbox, ptr %box, i64 0, i32 3
  %status = load i32, ptr %status.at
  %all = or i32 %before, %status
  %next = add i64 %n, 1
  %more = icmp slt i64 %next, %helpers
  br i1 %more, label %look, label %end
end:
  ret i32 %all
}
