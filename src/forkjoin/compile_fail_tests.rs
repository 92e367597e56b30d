//! Programs that must not compile. Stable rustdoc accepts any error, so each has a twin that does
//! compile and differs only in its first statements.

macro_rules! twins {
    (
        accepted { $($accepted:tt)* }
        refused { $($refused:tt)* }
        $($name:ident $program:block)+
    ) => {
        twins!(@each [$($accepted)*] [$($refused)*] $($name $program)+);
    };
    (@each $accepted:tt $refused:tt $($name:ident $program:block)+) => {
        $(
            #[doc = twins!(@doctest "no_run" $accepted $program)]
            #[doc = twins!(@doctest "compile_fail" $refused $program)]
            mod $name {}
        )+
    };
    (@doctest $kind:literal [$($start:tt)*] $program:block) => {
        concat!(
            "```", $kind, "\n",
            "use forkpool::*;\n",
            "let pool = ThreadPoolBuilder::new().build().unwrap();\n",
            stringify!($($start)* $program;),
            "\n```",
        )
    };
}

mod not_send {
    twins! {
        accepted { use std::sync::Arc as Shared; let value = Shared::new(1); }
        refused { use std::rc::Rc as Shared; let value = Shared::new(1); }

        join_first_half { join(|| drop(value), || ()) }
        join_second_half { join(|| (), || drop(value)) }
        join_first_result { join(|| Shared::new(1), || ()) }
        join_second_result { join(|| (), || Shared::new(1)) }
        join_context_half { join_context(|_| (), |_| drop(value)) }
        join_context_result { join_context(|_| (), |_| Shared::new(1)) }
        spawn { spawn(|| drop(value)) }
        spawn_fifo { spawn_fifo(|| drop(value)) }
        scope_body { scope(|_| drop(value)) }
        scope_result { scope(|_| Shared::new(1)) }
        scoped_task { in_place_scope(|scope| scope.spawn(|_| drop(value))) }
        scoped_fifo_task { in_place_scope_fifo(|scope| scope.spawn_fifo(|_| drop(value))) }
        broadcast_result { broadcast(|_| Shared::new(1)) }
        install { pool.install(|| drop(value)) }
        install_result { pool.install(|| Shared::new(1)) }
    }
}

mod not_sync {
    twins! {
        accepted { let value = std::sync::atomic::AtomicU8::new(1); }
        refused { let value = std::cell::Cell::new(1); }

        join { join(|| size_of_val(&value), || size_of_val(&value)) }
        broadcast { broadcast(move |_| size_of_val(&value)) }
        spawn_broadcast { spawn_broadcast(move |_| _ = size_of_val(&value)) }
        scoped_broadcast { scope(|scope| scope.spawn_broadcast(move |_, _| _ = size_of_val(&value))) }
    }
}

mod borrowed_by_a_detached_task {
    twins! {
        accepted { let value: &u8 = &1; }
        refused { let local = 1; let value: &u8 = &local; }

        spawn { spawn(move || assert_eq!(*value, 1)) }
        spawn_fifo { spawn_fifo(move || assert_eq!(*value, 1)) }
        spawn_broadcast { spawn_broadcast(move |_| assert_eq!(*value, 1)) }
        pool_spawn { pool.spawn(move || assert_eq!(*value, 1)) }
    }
}

mod borrowed_from_inside_a_scope {
    twins! {
        accepted { fn pick<'a>(outer: &'a u8, _inner: &u8) -> &'a u8 { outer } }
        refused { fn pick<'a>(_outer: &u8, inner: &'a u8) -> &'a u8 { inner } }

        from_the_body {
            let outer = 1;
            scope(|scope| {
                let inner = 2;
                let value = pick(&outer, &inner);
                scope.spawn(move |_| assert_eq!(*value, 1));
            })
        }
        from_a_fifo_body {
            let outer = 1;
            in_place_scope_fifo(|scope| {
                let inner = 2;
                let value = pick(&outer, &inner);
                scope.spawn_fifo(move |_| assert_eq!(*value, 1));
            })
        }
        from_another_task {
            let outer = 1;
            scope(|scope| scope.spawn(|scope| {
                let inner = 2;
                let value = pick(&outer, &inner);
                scope.spawn_broadcast(move |_, _| assert_eq!(*value, 1));
            }))
        }
    }
}

mod kept_beyond_its_closure {
    twins! {
        accepted { fn keep<T>(_: T) {} }
        refused { fn keep<T>(value: T) -> T { value } }

        scope { in_place_scope(|scope| keep(scope)) }
        scope_fifo { in_place_scope_fifo(|scope| keep(scope)) }
        broadcast_context { broadcast(|context| keep(context)) }
        fn_context { join_context(|context| keep(context), |_| ()) }
    }
}

mod changed_by_two_at_once {
    twins! {
        accepted { trait Touch { fn touch(&self) {} } }
        refused { trait Touch { fn touch(&mut self) {} } }

        join {
            impl Touch for u8 {}
            let mut value = 1_u8;
            join(|| value.touch(), || value.touch())
        }
        scope {
            impl Touch for u8 {}
            let mut value = 1_u8;
            scope(|scope| {
                scope.spawn(|_| value.touch());
                scope.spawn(|_| value.touch());
            })
        }
    }
}
