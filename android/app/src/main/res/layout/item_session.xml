<?xml version="1.0" encoding="utf-8"?>
<FrameLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Item">
    <LinearLayout
        android:id="@+id/card"
        style="@style/Column.Card"
        android:foreground="?android:attr/selectableItemBackground"
        android:clipToOutline="true">
        <LinearLayout style="@style/Line">
            <TextView
                android:id="@+id/title"
                style="@style/Text.Strong"
                android:layout_width="0dp"
                android:layout_weight="1" />
            <TextView android:id="@+id/unread" style="@style/Text.Chip" />
        </LinearLayout>
        <include layout="@layout/session_head" />
        <TextView
            android:id="@+id/body"
            style="@style/Text"
            android:layout_marginTop="8dp"
            android:ellipsize="end"
            android:maxLines="2"
            android:textSize="15sp" />
    </LinearLayout>
</FrameLayout>
